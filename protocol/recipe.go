package protocol

import (
	"maps"
	"slices"
)

// Recipe is everything besides the pinned source that a port needs in order to be repeated.
type Recipe struct {
	Version     int    `json:"version"`
	BuildSystem string `json:"build_system"`
	// Dir is where the steps start, relative to the source root.
	Dir string `json:"dir,omitempty"`
	// Toolchains are the image layers that the build needs.
	Toolchains []Toolchain `json:"toolchains,omitempty"`
	// Packages are system packages, named as Platform names them.
	Platform Platform          `json:"platform,omitempty"`
	Packages []string          `json:"packages,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	// Compiler changes every C and C++ compiler call, whatever the build system does with CFLAGS.
	Compiler CompilerFlags `json:"compiler,omitzero"`
	// Patches apply in order at the source root, with one leading path element stripped.
	Patches []Patch `json:"patches,omitempty"`
	// MergedPatches are a person's patches that this revision has already. They are tried again on any other.
	MergedPatches []Patch `json:"merged_patches,omitempty"`
	Steps         []Step  `json:"steps"`
	// MaxJobs caps $JOBS; zero leaves it to the node.
	MaxJobs int `json:"max_jobs,omitempty"`
	// Concessions are features that a repair turned off, or whose library the build did not find.
	Concessions []string `json:"concessions,omitempty"`
	// Test is a command that runs the package's tests as a step, in place of the suite that would be found.
	Test string `json:"test,omitempty"`
	// KnownFailures name the test cases whose failure is accepted. A * stands for any text.
	KnownFailures []string `json:"known_failures,omitempty"`
	// Twin is kept up to date by repairs. Nil means Env and Steps as they are, and no compiler flags.
	Twin *TwinRecipe `json:"twin,omitempty"`
	// RulesVersion is that of the node that last built the recipe. Zero means the first release's, or a person's recipe.
	RulesVersion int `json:"rules_version,omitempty"`
}

// Toolchain is an optional layer of a sandbox image.
type Toolchain string

// The toolchains beyond the base image's C and C++.
const (
	ToolchainGo    Toolchain = "go"
	ToolchainRust  Toolchain = "rust"
	ToolchainClang Toolchain = "clang"
)

// CompilerFlags is applied by wrappers that stand in front of cc, gcc, c++ and g++.
type CompilerFlags struct {
	// Drop holds shell patterns of arguments to remove, such as -msse*.
	Drop []string `json:"drop,omitempty"`
	// C and CXX go after the build's own arguments, so that they win.
	C   []string `json:"c,omitempty"`
	CXX []string `json:"cxx,omitempty"`
	// Link goes last, and only to calls that link.
	Link []string `json:"link,omitempty"`
}

// Phase is the role of a step.
type Phase string

// The roles of steps, in the order they run. A failing install step is only a warning.
const (
	PhasePrepare   Phase = "prepare"
	PhaseConfigure Phase = "configure"
	PhaseBuild     Phase = "build"
	PhaseInstall   Phase = "install"
)

// Step is a POSIX shell command, run with -e in Recipe.Dir. It sees $JOBS, $SRC (the source root)
// and $STAGE (the staged install's root).
type Step struct {
	Phase   Phase  `json:"phase"`
	Command string `json:"command"`
}

// Origin says who made a repair.
type Origin string

// The origins of repairs.
const (
	OriginRule   Origin = "rule"
	OriginLLM    Origin = "llm"
	OriginPerson Origin = "person"
)

// Patch is a unified diff with what a maintainer needs to judge it.
type Patch struct {
	Title  string `json:"title"`
	Diff   string `json:"diff"`
	Error  string `json:"error,omitempty"`
	Reason string `json:"reason,omitempty"`
	Origin Origin `json:"origin"`
	// Portable marks a repair that any machine needs. The twin gets these, and a person's patches.
	Portable bool `json:"portable,omitempty"`
	// The rest is for a person's patch. Given is its diff as written, if Diff has been fitted to the revision.
	Home  PatchHome `json:"home,omitempty"`
	Fit   Fit       `json:"fit,omitempty"`
	Given string    `json:"given,omitempty"`
	// Replaces is the ID of the patch that this one was written in place of.
	Replaces string `json:"replaces,omitempty"`
}

// Clone returns a copy that shares nothing with r.
func (r Recipe) Clone() Recipe {
	r.Toolchains = slices.Clone(r.Toolchains)
	r.Packages = slices.Clone(r.Packages)
	r.Env = maps.Clone(r.Env)
	r.Compiler = r.Compiler.clone()
	r.KnownFailures = slices.Clone(r.KnownFailures)
	if twin := r.Twin; twin != nil {
		r.Twin = &TwinRecipe{Env: maps.Clone(twin.Env), Compiler: twin.Compiler.clone(), Steps: slices.Clone(twin.Steps)}
	}
	r.Patches, r.MergedPatches = slices.Clone(r.Patches), slices.Clone(r.MergedPatches)
	r.Steps = slices.Clone(r.Steps)
	r.Concessions = slices.Clone(r.Concessions)
	return r
}

// IsZero reports whether the flags change nothing.
func (f CompilerFlags) IsZero() bool {
	return len(f.Drop)+len(f.C)+len(f.CXX)+len(f.Link) == 0
}

func (f CompilerFlags) clone() CompilerFlags {
	return CompilerFlags{Drop: slices.Clone(f.Drop), C: slices.Clone(f.C), CXX: slices.Clone(f.CXX), Link: slices.Clone(f.Link)}
}
