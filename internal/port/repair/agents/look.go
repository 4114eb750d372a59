package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/sandbox"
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
	Provides string `json:"provides"`
	Package  string `json:"package"`
}

// looking is the part of a reply that asks for evidence.
type looking struct {
	Look []look `json:"look"`
}

func (l looking) requests() []look { return l.Look }

// desk is what an agent may read: the source, a failed build and the package index.
type desk struct {
	tree
	// built is the tree as a failed build left it, for files such as config.log. It may be nil.
	built *os.Root
	index lazyIndex
}

// lazyIndex loads the package index only if it is needed.
type lazyIndex = func(ctx context.Context) (sandbox.Index, error)

func (t *Team) openDesk(dir string, index lazyIndex) (desk, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return desk{}, fmt.Errorf("open the source for the LLM: %w", err)
	}
	return desk{tree{root, path.Join(sandbox.Workspace, recipe.SourceDir(t.cfg.Name))}, nil, index}, nil
}

// openBuilt goes by way of the workspace, as the build may have put a link in its tree's place.
func (t *Team) openBuilt(dir string) *os.Root {
	source := recipe.SourceDir(t.cfg.Name)
	parent, ok := strings.CutSuffix(dir, "/"+source)
	if !ok {
		return nil
	}
	workspace, err := os.OpenRoot(parent)
	if err != nil {
		return nil
	}
	defer workspace.Close()
	built, _ := workspace.OpenRoot(source) // nil if it cannot be opened
	return built
}

func (d desk) close() {
	_ = d.root.Close() // only read from
	if d.built != nil {
		_ = d.built.Close()
	}
}

// converse answers a model's requests for evidence until it gives a reply that accept takes.
func converse[T interface{ requests() []look }](ctx context.Context, chat *llm.Chat, d desk, prompt string, accept func(T) error) (T, error) {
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

func (d desk) answer(ctx context.Context, request look) (title, text string, err error) {
	switch {
	case request.Read != "":
		text, err = d.read(request.Read, request.Line, maxReadLines)
		if errors.Is(err, fs.ErrNotExist) && d.built != nil {
			text, err = tree{d.built, d.boxPath}.read(request.Read, request.Line, maxReadLines)
			return "read " + request.Read + " (not in the source; from the failed build)", text, err
		}
		return "read " + request.Read, text, err
	case request.Search != "":
		text, err = d.search(ctx, request.Search, request.In)
		return "search " + request.Search, text, err
	case request.Provides != "":
		text, err = d.providers(ctx, request.Provides)
		return "provides " + request.Provides, text, err
	case request.Package != "":
		exists, err := d.hasPackage(ctx, request.Package)
		return "package " + request.Package, fmt.Sprintf("exists: %t", exists), err
	}
	return "empty request", "", errors.New("give read, search, provides or package")
}

func (d desk) loadIndex(ctx context.Context) (sandbox.Index, error) {
	if d.index != nil {
		if index, err := d.index(ctx); err == nil && index != nil {
			return index, nil
		}
	}
	return nil, errors.New("the package index is not available")
}

func (d desk) hasPackage(ctx context.Context, name string) (bool, error) {
	index, err := d.loadIndex(ctx)
	if err != nil {
		return false, err
	}
	return index.Has(ctx, name)
}

func (d desk) providers(ctx context.Context, name string) (string, error) {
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
	return strings.Join(exact[:min(len(exact), maxMatches)], "\n"), err
}

// checkPackages saves a rebuild on an invented name. Without an index, the install will tell.
func (d desk) checkPackages(ctx context.Context, names []string) error {
	for _, name := range names {
		if exists, err := d.hasPackage(ctx, name); err == nil && !exists {
			return fmt.Errorf(`there is no system package %q: find the name with "provides"`, name)
		}
	}
	return nil
}
