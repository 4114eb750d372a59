package protocol

import (
	"slices"
	"testing"
)

func TestANodeThatStatesNoFeaturesHasExactlyTheFirstReleases(t *testing.T) {
	got := slices.DeleteFunc(append(Features(), "unheard-of"), func(f Feature) bool { return !NodeInfo{}.Has(f) })
	slices.Sort(got)
	if want := []Feature{"optimize", "toolchain:clang", "toolchain:go", "toolchain:rust"}; !slices.Equal(got, want) {
		t.Errorf("it has %v, want %v", got, want)
	}
}

func TestANodeHasOnlyTheFeaturesThatItStates(t *testing.T) {
	node := NodeInfo{Features: []Feature{"of-a-later-release", "toolchain:go"}}
	for feature, want := range map[Feature]bool{"of-a-later-release": true, "toolchain:go": true, "toolchain:rust": false} {
		if got := node.Has(feature); got != want {
			t.Errorf("Has(%s) = %t, want %t", feature, got, want)
		}
	}
}

func TestAJobNeedsTheFeaturesOfItsOptionsAndRecipe(t *testing.T) {
	recipe := &Recipe{Toolchains: []Toolchain{"unheard-of", ToolchainGo, ToolchainGo}}
	for name, test := range map[string]struct {
		spec JobSpec
		want []Feature
	}{
		"plain":        {JobSpec{}, nil},
		"option":       {JobSpec{Options: Options{Optimize: true}}, []Feature{"optimize"}},
		"package":      {JobSpec{Package: Package{Optimize: true}}, []Feature{"optimize"}},
		"recipe":       {JobSpec{Package: Package{Recipe: recipe}}, []Feature{"toolchain:go", "toolchain:unheard-of"}},
		"auto":         {JobSpec{Options: Options{Compare: CompareAuto}}, nil},
		"never":        {JobSpec{Options: Options{Compare: CompareNever}}, []Feature{"compare"}},
		"list's tests": {JobSpec{Package: Package{Test: "t", KnownFailures: []string{"a"}}}, []Feature{"known-failures", "test-command"}},
		"recipe's tests": {
			JobSpec{Package: Package{Recipe: &Recipe{Test: "t", KnownFailures: []string{"a"}}}}, []Feature{"known-failures", "test-command"},
		},
	} {
		if got := test.spec.Needs(); !slices.Equal(got, test.want) {
			t.Errorf("%s: needs %v, want %v", name, got, test.want)
		}
	}
}
