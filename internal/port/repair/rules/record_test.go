package rules_test

import (
	"context"
	"encoding/json"
	"flag"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

var record = flag.Bool("record", false, "port each fixture that has no @want, and write its failure into it")

// recorder writes into a fixture the first failure that its rule answers, or else the last of the port.
type recorder struct {
	fixture
	t        *testing.T
	stop     context.CancelFunc
	answered bool
}

type recorderKey struct{}

func TestRecordFixtures(t *testing.T) {
	if !*record {
		t.Skip("needs -record")
	}
	t.Cleanup(rules.Spy(func(ctx context.Context, c rules.Case) {
		if r, ok := ctx.Value(recorderKey{}).(*recorder); ok && !r.answered {
			r.see(ctx, c)
		}
	}))
	for _, f := range loadFixtures(t) {
		if f.get("@want") != "" {
			continue
		}
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			p := f.newPort(t)
			p.RunIn(context.WithValue(ctx, recorderKey{}, &recorder{fixture: f, t: t, stop: stop}), p)
			f.set("@want", f.ask(t))
			f.save(t)
		})
	}
}

func (r *recorder) see(ctx context.Context, c rules.Case) {
	r.archive.Files = slices.DeleteFunc(r.archive.Files, func(file txtar.File) bool { return file.Name[0] == '@' })
	r.noteFailure(c)
	index, try := c.Index, c.Try
	c.Index = func(ctx context.Context) (sandbox.Index, error) {
		distribution, err := index(ctx)
		return notedIndex{distribution, r.fixture}, err
	}
	c.Try = func(ctx context.Context, recipe protocol.Recipe, script string) (rules.Scratch, error) {
		scratch, err := try(ctx, recipe, script)
		if err == nil && scratch.Code == 0 {
			r.noteScratch(tree.New(c.Source), scratch)
		}
		return scratch, err
	}
	proposals, err := rules.Ask(ctx, r.rule, c)
	if err != nil {
		r.t.Error(err)
	}
	// A long text is kept only if the rule's answer depends on it.
	for _, name := range []string{"@config.log", "@try"} {
		text, answer := r.get(name), r.ask(r.t)
		if r.set(name, ""); r.ask(r.t) != answer {
			r.set(name, text)
		}
	}
	if r.answered = len(proposals) > 0; r.answered {
		r.stop()
	}
}

func (r *recorder) noteFailure(c rules.Case) {
	if !slices.Equal(recipeLines(c.Recipe), recipeLines(r.firstRecipe(r.t))) || len(c.Recipe.Patches) > 0 {
		text, _ := json.MarshalIndent(c.Recipe, "", " ") // plain data
		r.set("@recipe", string(text))
	}
	if c.Failure.Cause == "" {
		r.set("@passed", c.Output)
	} else if c.Output != "" {
		command, _, _ := strings.Cut(c.Failure.Command, "\n")
		r.set("@log", "$ "+command+"\n"+c.Output)
	}
	if shown := diagnose.Step(c.Output, sandbox.Exit{Code: 2}); c.Failure.Cause != "" && shown.Signature != c.Failure.Signature {
		r.set("@failure", string(c.Failure.Cause)+": "+c.Failure.Message)
	}
	r.set("@config.log", c.Log)
}

func (r *recorder) noteScratch(source *tree.Tree, scratch rules.Scratch) {
	r.set("@try", scratch.Output)
	changed := tree.New(scratch.Dir)
	for _, name := range changed.Files() {
		if text := changed.Read(name); text != source.Read(name) {
			r.set("@try/"+name, text)
		}
	}
}

// notedIndex adds what it finds to a fixture's @index.
type notedIndex struct {
	sandbox.Index
	fixture fixture
}

func (x notedIndex) note(line string) {
	if lines := x.fixture.get("@index"); !strings.Contains("\n"+lines, "\n"+line+"\n") {
		x.fixture.set("@index", lines+line+"\n")
	}
}

func (x notedIndex) Has(ctx context.Context, name string) (bool, error) {
	has, err := x.Index.Has(ctx, name)
	if has {
		x.note(name)
	}
	return has, err
}

func (x notedIndex) Closure(ctx context.Context, names ...string) (map[string]int64, error) {
	sizes, err := x.Index.Closure(ctx, names...)
	var total int64
	for _, size := range sizes {
		total += size
	}
	if len(names) == 1 && total > 200<<20 {
		x.note(names[0] + " is huge")
	}
	return sizes, err
}

func (x notedIndex) Search(ctx context.Context, patterns ...string) ([]sandbox.PackagedFile, error) {
	files, err := x.Index.Search(ctx, patterns...)
	for _, file := range files {
		x.note(file.Package + " " + file.Path)
	}
	return files, err
}
