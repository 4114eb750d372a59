package atesor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

// example holds the fields of a few-shot example that an import reads.
type example struct {
	ID           string `json:"id"`
	Name         string `json:"name"`
	Source       string `json:"source"`
	Package      string `json:"repo_name"`
	BuildSystem  string `json:"build_system"`
	Sandbox      string `json:"sandbox"`
	ErrorPattern string `json:"error_pattern"`
	Plan         plan   `json:"plan"`
	Fix          struct {
		Strategy string `json:"strategy"`
		Actions  []struct {
			Command string `json:"command"`
		} `json:"actions"`
	} `json:"fix"`
	Portyard *protocol.Fix `json:"portyard"`
}

// originalExample is what Fix.Imported holds.
type originalExample struct {
	Index   int             `json:"index"`
	Example json.RawMessage `json:"example"`
	// File holds the fields at the top of its file. The first example carries them.
	File fields `json:"file,omitempty"`
}

func readExamples(list value, top members) ([]protocol.Fix, error) {
	if !list.Is('[') {
		return nil, list.errorf("expected a list")
	}
	var fixes []protocol.Fix
	for index, item := range list.children() {
		var read example
		if err := item.decode(&read); err != nil {
			return nil, err
		}
		fix := read.fix()
		if fix.Role = roleIn(filepath.Base(list.file.name), read.ID); fix.Role == "" {
			return nil, item.errorf("cannot tell which agent this example is for: name the file as fixer_examples.json or scout_examples.json")
		}
		kept := originalExample{Index: index, Example: item.Raw}
		if index == 0 {
			kept.File = top.without("version", "examples")
		}
		var err error
		if fix.Imported, err = json.Marshal(kept); err != nil {
			return nil, item.errorf("%v", err)
		}
		fixes = append(fixes, fix)
	}
	return fixes, nil
}

// roleIn returns the role that the first of names to name one starts with.
func roleIn(names ...string) string {
	for _, name := range names {
		if index := slices.IndexFunc(Roles, func(role string) bool { return strings.HasPrefix(strings.ToLower(name), role) }); index >= 0 {
			return Roles[index]
		}
	}
	return ""
}

var patternEscape = regexp.MustCompile(`\\([^\w])`)

// fix has no signature, so it is shown to a model as an example and never applied by itself.
func (e example) fix() protocol.Fix {
	if e.Portyard != nil {
		e.Portyard.Version, e.Portyard.Signature = protocol.Version, ""
		return *e.Portyard
	}
	fix := protocol.Fix{
		Version: protocol.Version, Error: patternEscape.ReplaceAllString(e.ErrorPattern, "$1"), Summary: cmp.Or(e.Fix.Strategy, e.Name),
		Origin: protocol.OriginPerson, Package: e.Package, BuildSystem: e.BuildSystem,
	}
	if e.Source == "auto" {
		fix.Origin = protocol.OriginLLM
	}
	// Examples from before Atesor had two sandboxes name the first one's packages.
	fix.Platform, _ = parseSandbox(cmp.Or(e.Sandbox, flatDefaultSandbox))
	var found needs
	for _, action := range e.Fix.Actions {
		if step := found.convert(action.Command); step != "" {
			fix.Summary += "\n$ " + step
		}
	}
	recipe := e.Plan.recipe(fix.Platform, found.packages)
	fix.Edit = protocol.Edit{Packages: recipe.Packages, Steps: recipe.Steps}
	return fix
}

func originalExampleOf(fix protocol.Fix) originalExample {
	var kept originalExample
	_ = json.Unmarshal(fix.Imported, &kept) // A fix that was learned here has none.
	return kept
}

// NewExamples returns the imported examples that existing lacks. Two are the same if their JSON is.
func NewExamples(existing, imported []protocol.Fix) []protocol.Fix {
	seen := map[string]bool{}
	isNew := func(fix protocol.Fix) bool {
		var content any
		_ = json.Unmarshal(originalExampleOf(fix).Example, &content)
		key := fmt.Sprintf("%s %#v", fix.Role, content)
		defer func() { seen[key] = true }()
		return !seen[key]
	}
	for _, fix := range existing {
		isNew(fix)
	}
	return slices.DeleteFunc(slices.Clone(imported), func(fix protocol.Fix) bool { return !isNew(fix) })
}

// WriteExamples returns one role's examples file: the imported examples as they came, then Portyard's own.
func WriteExamples(role string, fixes []protocol.Fix) ([]byte, error) {
	var imported []originalExample
	var learned []any
	for _, fix := range fixes {
		if kept := originalExampleOf(fix); fix.Role == role && kept.Example != nil {
			imported = append(imported, kept)
		} else if fix.Role == role {
			learned = append(learned, exampleOf(fix, len(learned)+1))
		}
	}
	slices.SortStableFunc(imported, func(a, b originalExample) int { return a.Index - b.Index })
	document, examples := object{"version": formatVersion}, []any{}
	for _, kept := range imported {
		for key, raw := range kept.File {
			document[key] = raw
		}
		examples = append(examples, kept.Example)
	}
	document["examples"] = append(examples, learned...)
	return report.Indented(document)
}

func exampleOf(fix protocol.Fix, number int) object {
	written := object{
		"id": fmt.Sprintf("%s-portyard-%03d", fix.Role, number), "name": fix.Summary, "source": "auto", "tags": []string{fix.BuildSystem},
		"build_system": fix.BuildSystem, "repo_name": fix.Package, "sandbox": report.SandboxKey(cmp.Or(fix.Platform, platform.Default), protocol.TargetQEMU),
		"reasoning": fix.Summary, "portyard": fix,
	}
	steps := planOf(protocol.Recipe{Packages: fix.Edit.Packages, Env: fix.Edit.Env, Compiler: fix.Edit.Compiler, Steps: fix.Edit.Steps}, fix.Platform)
	if fix.Role != "fixer" {
		written["plan"] = steps
		return written
	}
	actions := []object{}
	for _, patch := range fix.Edit.Patches {
		actions = append(actions, object{"type": "patch", "content": patch.Diff})
	}
	for _, phase := range steps.Phases {
		for _, command := range phase.Commands {
			actions = append(actions, object{"type": "command", "command": command})
		}
	}
	written["error_pattern"], written["fix"] = regexp.QuoteMeta(fix.Error), object{"strategy": fix.Summary, "actions": actions}
	return written
}
