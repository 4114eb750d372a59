package protocol

import "slices"

// Feature names something that a node can do. A node ignores unknown fields, so each new job field needs one.
type Feature string

// features lists what this release's nodes can do, and which jobs need it. Never remove or rename a row.
var features = []struct {
	name     Feature
	first    bool               // The first release has it, though its nodes state none.
	neededBy func(JobSpec) bool // Nil for a toolchain, which the recipes that name it need.
}{
	{name: "toolchain:clang", first: true},
	{name: "toolchain:go", first: true},
	{name: "toolchain:rust", first: true},
	{name: "keep-patches", neededBy: func(s JobSpec) bool { return len(s.Package.Patches) > 0 }},
	{name: "optimize", first: true, neededBy: func(s JobSpec) bool { return s.Options.Optimize || s.Package.Optimize }},
	{name: "compare", neededBy: func(s JobSpec) bool { return s.Options.Compare != "" && s.Options.Compare != CompareAuto }},
	{name: "depends", neededBy: func(s JobSpec) bool { return len(s.Package.Depends) > 0 || s.DependedOn }},
	{name: "test-on", neededBy: func(s JobSpec) bool { return s.Options.TestOn != "" }},
	{name: "test-command", neededBy: func(s JobSpec) bool {
		return s.Package.Test != "" || s.Package.Recipe != nil && s.Package.Recipe.Test != ""
	}},
	{name: "known-failures", neededBy: func(s JobSpec) bool {
		return len(s.Package.KnownFailures) > 0 || s.Package.Recipe != nil && len(s.Package.Recipe.KnownFailures) > 0
	}},
}

// Features returns what this release's nodes can do.
func Features() (all []Feature) {
	for _, feature := range features {
		all = append(all, feature.name)
	}
	return all
}

// Needs returns, in order, the features that the job's options, package and supplied recipe ask of a node.
func (s JobSpec) Needs() (needs []Feature) {
	if s.Package.Recipe != nil {
		needs = ToolchainFeatures(s.Package.Recipe.Toolchains)
	}
	for _, feature := range features {
		if feature.neededBy != nil && feature.neededBy(s) {
			needs = append(needs, feature.name)
		}
	}
	slices.Sort(needs)
	return slices.Compact(needs)
}

// ToolchainFeatures returns the feature of each toolchain.
func ToolchainFeatures(toolchains []Toolchain) (needs []Feature) {
	for _, toolchain := range toolchains {
		needs = append(needs, "toolchain:"+Feature(toolchain))
	}
	return needs
}

// Has reports whether the node has a feature.
func (n NodeInfo) Has(wanted Feature) bool {
	for _, feature := range features {
		if len(n.Features) == 0 && feature.name == wanted {
			return feature.first
		}
	}
	return slices.Contains(n.Features, wanted)
}
