package atesor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

type object = map[string]any

// Exported is a cache entry, with the port that last proved it if the store still has that.
type Exported struct {
	Entry protocol.CacheEntry
	Port  *report.Port
	// Tunes are the records behind Entry.Tunes, by index; nil where the store has none.
	Tunes []*protocol.Optimization
}

// WriteCache returns recipe_cache.json in format 2.0. An imported entry comes out as it went in, until
// Portyard verifies a recipe of its own; then only the fields that Portyard does not write remain.
func WriteCache(entries []Exported) ([]byte, error) {
	// Imported entries choose their names first.
	entries = slices.Clone(entries)
	slices.SortStableFunc(entries, func(a, b Exported) int {
		return cmp.Or(cmp.Compare(min(len(b.Entry.Imported), 1), min(len(a.Entry.Imported), 1)), cmp.Compare(a.Entry.Project, b.Entry.Project))
	})
	document, packages := object{}, map[string]object{}
	for _, exported := range entries {
		entry, kept, written := exported.Entry, originalOf(exported.Entry), object{}
		for key, raw := range kept.File {
			document[key] = raw
		}
		for key, raw := range kept.Entry {
			written[key] = raw
		}
		sandbox := cmp.Or(kept.Sandbox, report.SandboxKey(entry.Platform, entry.Target))
		// Atesor keys by name alone, and two projects can share one.
		wanted := cmp.Or(kept.Package, entry.Name)
		name := wanted
		for number := 2; packages[name][sandbox] != nil; number++ {
			name = fmt.Sprintf("%s-%d", wanted, number)
		}
		if len(entry.Proofs) > 0 || kept.Entry == nil {
			maps.Copy(written, ownFields(exported, name, sandbox))
		}
		if packages[name] == nil {
			packages[name] = object{}
		}
		packages[name][sandbox] = written
	}
	document["version"], document["packages"] = formatVersion, packages
	return report.Indented(document)
}

func ownFields(exported Exported, name, sandbox string) object {
	entry, recipe := exported.Entry, exported.Entry.Recipe
	patches := []string{}
	for _, patch := range recipe.Patches {
		patches = append(patches, patch.Diff)
	}
	written := object{
		"repo_url": entry.URL, "build_system": recipe.BuildSystem, "architecture": "riscv64", "sandbox": sandbox,
		"last_built": entry.BuiltAt.UTC().Format(time.RFC3339), "build_plan": planOf(recipe, entry.Platform),
		"dependencies": append([]string{}, recipe.Packages...), "patches": patches, "artifacts": []object{},
		"build_duration_seconds": entry.BuildSeconds, "recipe_file": "output/" + name + "_recipe.md",
		"portyard": exact{Name: entry.Name, Project: entry.Project, Recipe: recipe},
	}
	if len(entry.Proofs) > 0 {
		written["verification"] = object{
			"status": protocol.Verified, "reason": "verified by Portyard", "source_commit": entry.Proofs[0].Attempt.Source.Revision,
		}
	}
	if port := exported.Port; port != nil && port.Result.Verification != nil {
		verification, artifacts := port.Result.Verification, []object{}
		for _, artifact := range verification.RISCV64[:min(len(verification.RISCV64), 20)] {
			artifacts = append(artifacts, object{"type": artifact.Type, "path": port.SandboxPath(artifact.Path), "role": cmp.Or(artifact.Role, "secondary")})
		}
		written["artifacts"], written["recipe_markdown"] = artifacts, string(report.Guide(*port))
		written["verification"] = object{"status": verification.Status, "reason": verification.Reason, "source_commit": port.Result.Source.Revision}
	}
	if tunes := optimizations(exported); len(tunes) > 0 {
		written["optimizations"] = tunes
	}
	return written
}

// optimizations holds each core's latest measurement on hardware, with the settings that a later run can repeat.
func optimizations(exported Exported) object {
	byCore := object{}
	for index, record := range exported.Tunes {
		if !record.IsHardwareResult() || byCore[cmp.Or(record.Core, "unknown")] != nil {
			continue
		}
		result := object{
			"date": exported.Entry.Tunes[index].At.UTC().Format(time.DateOnly), "machine": record.MachineLabel, "status": record.Status,
			"accepted": nil, "ratio": nil, "workload": record.Workload.Description,
		}
		if accepted := record.AcceptedVariant(); accepted != nil {
			variant, env := accepted.Variant, map[string]string{}
			maps.Copy(env, variant.Env)
			delete(env, "GOFLAGS")
			delete(env, "CCACHE_DISABLE")
			flags := slices.DeleteFunc(append([]string{}, variant.Flags...), func(flag string) bool {
				return strings.HasPrefix(flag, "-fprofile") || strings.HasPrefix(flag, "-pgo=")
			})
			result["accepted"], result["ratio"] = variant.ID, record.AcceptedRatio
			result["variant"] = object{
				"label": variant.Label, "technique": variant.Technique, "title": variant.Title, "compiler": variant.Compiler,
				"flags": flags, "env": env, "pgo": variant.PGO,
			}
		}
		byCore[cmp.Or(record.Core, "unknown")] = result
	}
	return byCore
}

// planOf spells a recipe as commands that each stand alone, since Atesor gives each a new shell.
func planOf(known protocol.Recipe, distribution protocol.Platform) plan {
	var converted plan
	add := func(name, command string) { converted.Phases = report.AddCommand(converted.Phases, name, command) }
	if profile, err := platform.Lookup(string(distribution)); err == nil && len(known.Packages) > 0 {
		add("setup", profile.InstallCommand(known.Packages))
	}
	blocks := recipe.Commands(known)
	for _, step := range blocks[1:] {
		// Atesor stages no install, and would take a failing one for a failed port.
		if step.Title != string(protocol.PhaseInstall) {
			add(step.Title, strings.TrimSpace(blocks[0].Script)+"\n"+step.Script)
		}
	}
	return converted
}
