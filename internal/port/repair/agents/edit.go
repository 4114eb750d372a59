package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/port/repair/guard"
	"github.com/portyard/portyard/protocol"
)

// edit is a model's proposed change to a recipe.
type edit struct {
	Summary        string                 `json:"summary"`
	Reason         string                 `json:"reason"`
	Packages       []string               `json:"packages"`
	RemovePackages []string               `json:"remove_packages"`
	Toolchains     []protocol.Toolchain   `json:"toolchains"`
	Env            map[string]*string     `json:"env"`
	Compiler       protocol.CompilerFlags `json:"compiler"`
	Files          []fileEdit             `json:"files"`
	Steps          []protocol.Step        `json:"steps"`
	Test           string                 `json:"test"`
	UndoPatches    []int                  `json:"undo_patches"`
	UndoFlags      []string               `json:"undo_flags"`
	Dir            *string                `json:"dir"`
	Concessions    []string               `json:"concessions"`
}

// apply returns the desk's recipe as edited, or what the model should be told.
func (e edit) apply(ctx context.Context, d *desk, failure protocol.Failure) (protocol.Recipe, error) {
	before := d.recipe
	if strings.TrimSpace(e.Summary) == "" {
		return before, errors.New(`the edit has no "summary"`)
	}
	after, err := e.undo(before.Clone())
	if err != nil {
		return before, err
	}
	after = e.settings(after)
	if len(after.Patches) < len(before.Patches) {
		// Files are edited as the remaining patches leave them.
		if err := d.turnTo(ctx, after); err != nil {
			return before, fmt.Errorf("a later patch needs one that is undone: %w", err)
		}
		defer func() { _ = d.turnTo(ctx, before) }() // it has worked before
	}
	if e.Test != "" && !d.mayNameTests() {
		return before, errors.New(`"test" is for a package whose tests would not be found, and this one's are`)
	}
	if len(e.Files) > 0 {
		diff, err := d.diff(e.Files)
		if err != nil {
			return before, err
		}
		after.Patches = append(after.Patches, protocol.Patch{
			Title: e.title(), Diff: diff, Error: failure.Message, Reason: oneLine(e.Reason, 1000), Origin: protocol.OriginLLM,
		})
	}
	if reflect.DeepEqual(before.Clone(), after) {
		return before, errors.New("the edit changes nothing")
	}
	for _, concession := range e.Concessions {
		if concession = oneLine(concession, 200); concession != "" {
			after.Concessions = addNew(after.Concessions, concession)
		}
	}
	after.Concessions = append(after.Concessions, guard.Concessions(before, after)...)
	policy := guard.ForModel(failure.Cause, d.source.Tree)
	if err := cmp.Or(recipe.Check(after), checkOrder(e.Steps), policy.Check(before, after)); err != nil {
		return before, err
	}
	return after, d.checkPackages(ctx, e.Packages)
}

func (d *desk) turnTo(ctx context.Context, recipe protocol.Recipe) error {
	dir, err := d.bench.Source(ctx, recipe)
	if err == nil {
		d.setSource(dir)
	}
	return err
}

// mayNameTests reports whether the package has no suite that a model's command would displace.
func (d *desk) mayNameTests() bool {
	_, found := buildsys.FindTests(d.dir, d.recipe)
	// Other build systems declare their tests only once they are configured.
	return !found && (d.recipe.BuildSystem == "make" || d.bench == nil || d.team.planned)
}

// undo takes back patches, by their numbers in the prompt, and compiler flags.
func (e edit) undo(recipe protocol.Recipe) (protocol.Recipe, error) {
	numbers := addNew(nil, e.UndoPatches...)
	slices.Sort(numbers)
	for _, number := range slices.Backward(numbers) {
		if number < 1 || number > len(recipe.Patches) {
			return recipe, fmt.Errorf("there is no patch %d", number)
		}
		recipe.Patches = slices.Delete(recipe.Patches, number-1, number)
	}
	flags := &recipe.Compiler
	for _, flag := range e.UndoFlags {
		words, found := strings.Fields(flag), false
		for _, list := range []*[]string{&flags.Drop, &flags.C, &flags.CXX, &flags.Link} {
			for at := len(*list) - len(words); at >= 0 && len(words) > 0; at-- {
				if at+len(words) <= len(*list) && slices.Equal((*list)[at:at+len(words)], words) {
					*list, found = slices.Delete(*list, at, at+len(words)), true
				}
			}
		}
		if !found {
			return recipe, fmt.Errorf(`the recipe's "compiler" has no %q`, flag)
		}
	}
	return recipe, nil
}

func (e edit) title() string { return oneLine(e.Summary, 120) }

// settings applies all but the files.
func (e edit) settings(recipe protocol.Recipe) protocol.Recipe {
	recipe.Packages = slices.DeleteFunc(addNew(recipe.Packages, e.Packages...), func(name string) bool { return slices.Contains(e.RemovePackages, name) })
	recipe.Toolchains = addNew(recipe.Toolchains, e.Toolchains...)
	recipe.Compiler.Drop = addNew(recipe.Compiler.Drop, e.Compiler.Drop...)
	recipe.Compiler.C = addFlags(recipe.Compiler.C, e.Compiler.C)
	recipe.Compiler.CXX = addFlags(recipe.Compiler.CXX, e.Compiler.CXX)
	recipe.Compiler.Link = addFlags(recipe.Compiler.Link, e.Compiler.Link)
	for name, value := range e.Env {
		switch {
		case value == nil:
			delete(recipe.Env, name)
		case recipe.Env == nil:
			recipe.Env = map[string]string{name: *value}
		default:
			recipe.Env[name] = *value
		}
	}
	if len(e.Steps) > 0 {
		recipe.Steps = e.Steps
	}
	recipe.Test = cmp.Or(strings.TrimSpace(e.Test), recipe.Test)
	if e.Dir != nil {
		if recipe.Dir = path.Clean(*e.Dir); recipe.Dir == "." {
			recipe.Dir = ""
		}
	}
	return recipe
}

func addNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// addFlags adds all or none, as a flag such as -include belongs to the word after it.
func addFlags(flags, more []string) []string {
	if len(addNew(slices.Clone(flags), more...)) == len(flags) {
		return flags
	}
	return append(flags, more...)
}

func checkOrder(steps []protocol.Step) error {
	order := []protocol.Phase{protocol.PhasePrepare, protocol.PhaseConfigure, protocol.PhaseBuild, protocol.PhaseInstall}
	if !slices.IsSortedFunc(steps, func(a, b protocol.Step) int { return slices.Index(order, a.Phase) - slices.Index(order, b.Phase) }) {
		return fmt.Errorf("the steps' phases must be in the order %v", order)
	}
	return nil
}
