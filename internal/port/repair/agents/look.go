package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/repair"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

const (
	maxLooks      = 8
	maxLookRounds = 6
)

// look is one request for evidence.
type look struct {
	Read     string `json:"read"`
	Line     int    `json:"line"`
	Search   string `json:"search"`
	In       string `json:"in"`
	Run      string `json:"run"`
	Provides string `json:"provides"`
	Package  string `json:"package"`
}

// looking is the part of a reply that asks for evidence.
type looking struct {
	Look []look `json:"look"`
}

func (l looking) requests() []look { return l.Look }

// desk is what an agent may consult about a recipe: the source, a failed build, the sandbox and the package index.
type desk struct {
	team   *Team
	recipe protocol.Recipe
	// dir holds source, which has the recipe's patches.
	dir    string
	source files
	// built is the tree as a failed build left it, for files such as config.log. It may have no Tree.
	built files
	// bench is nil while there is no recipe to run.
	bench repair.Workbench
	index lazyIndex
}

// lazyIndex loads the package index only if it is needed.
type lazyIndex = func(ctx context.Context) (sandbox.Index, error)

func (t *Team) newDesk(dir string, plan protocol.Recipe, index lazyIndex) *desk {
	d := &desk{team: t, recipe: plan, index: index}
	d.built.boxPath = path.Join(sandbox.Workspace, recipe.SourceDir(t.cfg.Name))
	d.setSource(dir)
	return d
}

func (d *desk) setSource(dir string) { d.dir, d.source = dir, files{tree.New(dir), d.built.boxPath} }

// builtTree goes by way of the workspace, as the build may have put a link in its tree's place.
func (t *Team) builtTree(dir string) *tree.Tree {
	source := recipe.SourceDir(t.cfg.Name)
	if workspace, ok := strings.CutSuffix(dir, "/"+source); ok {
		return tree.Within(workspace, source)
	}
	return nil
}

// converse answers a model's requests for evidence until it gives a reply that accept takes.
func converse[T interface{ requests() []look }](ctx context.Context, chat *llm.Chat, d *desk, prompt string, accept func(T) error) (T, error) {
	for round := 1; ; round++ {
		reply, err := llm.Ask(ctx, chat, prompt, func(reply T) error {
			switch looks := reply.requests(); {
			case len(looks) == 0:
				return accept(reply)
			case round > maxLookRounds:
				return errors.New("no more looking is allowed, so decide now")
			case len(looks) > maxLooks:
				return fmt.Errorf("it makes %d requests, and %d are allowed", len(looks), maxLooks)
			}
			return nil
		})
		if err != nil || len(reply.requests()) == 0 {
			return reply, err
		}
		var answers brief
		for _, request := range reply.requests() {
			title, text, err := d.answer(ctx, request)
			if err != nil {
				text = "error: " + err.Error()
			}
			answers.section(title, cmp.Or(text, "(nothing)"))
		}
		prompt = fmt.Sprintf("%sRounds of looking left: %d.", answers.String(), maxLookRounds-round)
	}
}

func (d *desk) answer(ctx context.Context, request look) (title, text string, err error) {
	switch {
	case request.Read != "":
		return d.read(ctx, request.Read, request.Line)
	case request.Search != "":
		text, err = d.search(ctx, request.Search, request.In)
		return "search " + request.Search + " in " + cmp.Or(request.In, "."), text, err
	case request.Run != "":
		text, err = d.run(ctx, request.Run)
		return "run " + request.Run, text, err
	case request.Provides != "":
		text, err = d.providers(ctx, request.Provides)
		return "provides " + request.Provides, text, err
	case request.Package != "":
		exists, err := d.hasPackage(ctx, request.Package)
		text = fmt.Sprintf("exists: %t", exists)
		if slices.Contains(d.recipe.Packages, request.Package) {
			text += ", and the recipe installs it"
		}
		return "package " + request.Package, text, err
	}
	return "empty request", "", errors.New("give read, search, run, provides or package")
}

func (d *desk) read(ctx context.Context, name string, line int) (title, text string, err error) {
	if inSandbox(name) {
		text, err = d.readInSandbox(ctx, name, line)
		return "read " + name, text, err
	}
	text, err = d.source.read(name, line, maxReadLines)
	if errors.Is(err, fs.ErrNotExist) && d.built.Tree != nil {
		text, err = d.built.read(name, line, maxReadLines)
		return "read " + name + " (not in the source; from the failed build)", text, err
	}
	return "read " + name, text, err
}

// search looks in the source, and then in what the failed build wrote.
func (d *desk) search(ctx context.Context, expression, in string) (string, error) {
	if inSandbox(in) {
		return d.searchInSandbox(ctx, expression, in)
	}
	pattern, err := searchPattern(expression)
	if err != nil {
		return "", err
	}
	if in, err = d.source.local(in); err != nil {
		return "", err
	}
	inBuild := d.built.Tree != nil && d.built.Has(in)
	if !inBuild && !d.source.Has(in) {
		return "", fmt.Errorf("%s: %w", in, fs.ErrNotExist)
	}
	matches := d.source.search(ctx, pattern, in, nil)
	if inBuild && !slices.Contains(matches, stoppedEarly) {
		if written := d.built.search(ctx, pattern, in, d.source.Has); len(written) > 0 {
			matches = append(append(matches, "(in what the failed build wrote:)"), written...)
		}
	}
	return strings.Join(matches, "\n"), ctx.Err()
}

func (d *desk) loadIndex(ctx context.Context) (sandbox.Index, error) {
	if d.index != nil {
		if index, err := d.index(ctx); err == nil && index != nil {
			return index, nil
		}
	}
	return nil, errors.New("the package index is not available")
}

func (d *desk) hasPackage(ctx context.Context, name string) (bool, error) {
	index, err := d.loadIndex(ctx)
	if err != nil {
		return false, err
	}
	return index.Has(ctx, name)
}

func (d *desk) providers(ctx context.Context, name string) (string, error) {
	index, err := d.loadIndex(ctx)
	if err != nil {
		return "", err
	}
	files, err := index.Search(ctx, path.Base(name))
	var exact, others []string
	for _, file := range files {
		if line := file.Package + ": " + file.Path; strings.HasSuffix(file.Path, "/"+strings.TrimPrefix(name, "/")) {
			exact = append(exact, line)
		} else {
			others = append(others, line)
		}
	}
	if len(exact) == 0 {
		exact = others
	}
	return firstOf(exact, maxMatches), err
}

// checkPackages saves a rebuild on an invented name. Without an index, the install will tell.
func (d *desk) checkPackages(ctx context.Context, names []string) error {
	for _, name := range names {
		if exists, err := d.hasPackage(ctx, name); err == nil && !exists {
			return fmt.Errorf(`there is no system package %q: find the name with "provides"`, name)
		}
	}
	return nil
}
