package atesor

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/protocol"
)

// flatDefaultSandbox is the sandbox of an entry from before Atesor had two.
const flatDefaultSandbox = "alpine-riscv64"

// entry holds the fields of a cache entry that an import reads.
type entry struct {
	URL          string            `json:"repo_url"`
	BuildSystem  string            `json:"build_system"`
	Sandbox      string            `json:"sandbox"`
	LastBuilt    string            `json:"last_built"`
	Plan         plan              `json:"build_plan"`
	Dependencies []string          `json:"dependencies"`
	Patches      []json.RawMessage `json:"patches"`
	Seconds      float64           `json:"build_duration_seconds"`
	Portyard     *exact            `json:"portyard"`
}

// exact is what Portyard adds to an entry that it exports, as a plan cannot say all that a recipe does.
type exact struct {
	Name    string          `json:"name"`
	Project string          `json:"project"`
	Recipe  protocol.Recipe `json:"recipe"`
}

// original is what CacheEntry.Imported holds.
type original struct {
	Package string `json:"package"`
	Sandbox string `json:"sandbox"`
	Entry   fields `json:"entry"`
	// File holds the unknown fields at the top of its file.
	File fields `json:"file,omitempty"`
}

func looksLikeEntry(v value) bool {
	found, _ := v.members()
	return slices.ContainsFunc(found, func(member value) bool {
		return slices.Contains([]string{"build_plan", "build_system", "repo_url"}, member.Key)
	})
}

func readCache(document value, top members) ([]protocol.CacheEntry, error) {
	var packages members
	var others fields
	if wrapped, found := top.get("packages"); found {
		var err error
		if packages, err = wrapped.members(); err != nil {
			return nil, err
		}
		others = top.without("version", "packages")
	} else if packages = slices.DeleteFunc(top, func(v value) bool { return v.Key == "version" }); !slices.ContainsFunc(packages, looksLikeEntry) {
		return nil, document.errorf(`there is no "packages" and no "examples", so this is neither a recipe cache nor an examples file`)
	}
	var entries []protocol.CacheEntry
	for _, pkg := range packages {
		sandboxes, err := sandboxesOf(pkg)
		if err != nil {
			return nil, err
		}
		for _, sandbox := range sandboxes {
			read, err := readEntry(pkg.Key, sandbox, others)
			if err != nil {
				return nil, err
			}
			entries = append(entries, read)
		}
	}
	return entries, nil
}

// sandboxesOf returns a package's entries, each keyed by its sandbox.
func sandboxesOf(pkg value) (members, error) {
	if strings.TrimSpace(pkg.Key) == "" {
		return nil, pkg.errorf("a package has no name")
	}
	all, err := pkg.members()
	if err != nil || !looksLikeEntry(pkg) {
		return all, err
	}
	var flat entry
	err = pkg.decode(&flat)
	pkg.Key = cmp.Or(flat.Sandbox, flatDefaultSandbox)
	return members{pkg}, err
}

func readEntry(name string, sandbox value, fileFields fields) (protocol.CacheEntry, error) {
	var read entry
	if err := sandbox.decode(&read); err != nil {
		return protocol.CacheEntry{}, err
	}
	all, err := sandbox.members()
	if err != nil {
		return protocol.CacheEntry{}, err
	}
	distribution, target := parseSandbox(sandbox.Key)
	if !strings.Contains(sandbox.Key, "-riscv64") || protocol.CheckName("platform", string(distribution)) != nil {
		return protocol.CacheEntry{}, sandbox.errorf("%q is no sandbox key such as debian-riscv64", sandbox.Key)
	}
	imported, err := json.Marshal(original{Package: name, Sandbox: sandbox.Key, Entry: all.without(), File: fileFields})
	if err != nil {
		return protocol.CacheEntry{}, sandbox.errorf("%v", err)
	}
	result := protocol.CacheEntry{
		Version: protocol.Version, Project: "name:" + name, Platform: distribution, Target: target, Name: name, URL: read.URL,
		BuiltAt: parseTime(read.LastBuilt), BuildSeconds: read.Seconds, Imported: imported,
	}
	if read.Portyard != nil {
		if err := recipe.Check(read.Portyard.Recipe); err != nil {
			return protocol.CacheEntry{}, sandbox.errorf("%v", err)
		}
		result.Name, result.Project = cmp.Or(read.Portyard.Name, name), cmp.Or(read.Portyard.Project, result.Project)
		result.Recipe = read.Portyard.Recipe
		return result, nil
	}
	result.Project = cmp.Or(source.Project(read.URL), result.Project)
	result.Recipe = read.Plan.recipe(distribution, read.Dependencies)
	result.Recipe.BuildSystem, result.Recipe.Patches = read.BuildSystem, realPatches(read.Patches)
	return result, nil
}

// realPatches keeps the diffs. Atesor also lists sentences there that describe a fix.
func realPatches(listed []json.RawMessage) []protocol.Patch {
	var patches []protocol.Patch
	for _, raw := range listed {
		var diff string
		if json.Unmarshal(raw, &diff) != nil || !strings.Contains(diff, "+++ ") {
			continue
		}
		diff = strings.TrimSuffix(diff, "\n") + "\n"
		if paths, err := patch.Touched(diff); err == nil && len(paths) > 0 {
			patches = append(patches, protocol.Patch{
				Title: "Change " + paths[0] + " for riscv64", Diff: diff, Reason: "Imported from Atesor's recipe cache.", Origin: protocol.OriginLLM,
			})
		}
	}
	return patches
}

func parseSandbox(key string) (protocol.Platform, protocol.Target) {
	target := protocol.TargetQEMU
	if strings.HasSuffix(key, "-native") {
		target = protocol.TargetNative
	}
	name, _, _ := strings.Cut(key, "-riscv64")
	if profile, err := platform.Lookup(name); err == nil && name != "" {
		return profile.Name, target
	}
	return protocol.Platform(name), target
}

// parseTime takes a time without a zone as UTC, and one that it cannot read as unknown.
func parseTime(text string) time.Time {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateOnly} {
		if parsed, err := time.Parse(layout, text); err == nil {
			return parsed.UTC()
		}
	}
	return time.Time{}
}
