package recipe

import (
	"maps"
	"slices"

	"github.com/portyard/portyard/protocol"
)

// twinParts returns what the twin is built with. Compiler flags count as made for RISC-V unless a
// repair has said otherwise, since a twin without them is the safer reference.
func twinParts(r protocol.Recipe) protocol.TwinRecipe {
	if r.Twin != nil {
		return *r.Twin
	}
	return protocol.TwinRecipe{Env: r.Env, Steps: r.Steps}
}

// ForTwin returns the recipe of the amd64 twin: r without the repairs that were made for RISC-V.
func ForTwin(r protocol.Recipe) protocol.Recipe {
	r = r.Clone()
	parts := twinParts(r)
	r.Env, r.Compiler, r.Steps, r.Twin, r.Concessions = parts.Env, parts.Compiler, parts.Steps, nil, nil
	r.Patches = slices.DeleteFunc(r.Patches, func(p protocol.Patch) bool {
		return !p.Portable && (p.Origin == protocol.OriginRule || p.Origin == protocol.OriginLLM)
	})
	return r
}

// HasRISCVRepairs reports whether the twin is built in another way than the port.
func HasRISCVRepairs(r protocol.Recipe) bool {
	twin := ForTwin(r)
	return len(twin.Patches) != len(r.Patches) || !sameParts(protocol.TwinRecipe{Env: r.Env, Compiler: r.Compiler, Steps: r.Steps}, twinParts(r))
}

func sameParts(a, b protocol.TwinRecipe) bool {
	x, y := a.Compiler, b.Compiler
	return maps.Equal(a.Env, b.Env) && slices.Equal(a.Steps, b.Steps) &&
		slices.Equal(x.Drop, y.Drop) && slices.Equal(x.C, y.C) && slices.Equal(x.CXX, y.CXX) && slices.Equal(x.Link, y.Link)
}

// Repaired returns after, which a repair made of before, with a record of what that means for the
// twin. A portable repair is one that any machine needs, and the twin gets it too.
func Repaired(before, after protocol.Recipe, portable bool) protocol.Recipe {
	after = after.Clone()
	parts := twinParts(before.Clone())
	if portable {
		for i, p := range after.Patches {
			after.Patches[i].Portable = p.Portable || !slices.Contains(before.Patches, p)
		}
		parts = withChanges(parts, before, after)
	}
	if after.Twin = nil; !sameParts(parts, twinParts(after)) {
		after.Twin = &parts
	}
	return after
}

// withChanges gives the twin's parts what changed from before to after.
func withChanges(parts protocol.TwinRecipe, before, after protocol.Recipe) protocol.TwinRecipe {
	added := func(twin, old, now []string) []string {
		return append(twin, slices.DeleteFunc(slices.Clone(now), func(flag string) bool { return slices.Contains(old, flag) })...)
	}
	twin, old, now := parts.Compiler, before.Compiler, after.Compiler
	changed := protocol.TwinRecipe{Env: maps.Clone(after.Env), Compiler: protocol.CompilerFlags{
		Drop: added(twin.Drop, old.Drop, now.Drop), C: added(twin.C, old.C, now.C),
		CXX: added(twin.CXX, old.CXX, now.CXX), Link: added(twin.Link, old.Link, now.Link),
	}}
	for name, value := range before.Env {
		if twinValue, had := parts.Env[name]; after.Env[name] == value && had && changed.Env != nil {
			changed.Env[name] = twinValue
		} else if after.Env[name] == value {
			delete(changed.Env, name)
		}
	}
	for _, step := range after.Steps {
		if at := slices.Index(before.Steps, step); at >= 0 && len(parts.Steps) == len(before.Steps) {
			step = parts.Steps[at]
		}
		changed.Steps = append(changed.Steps, step)
	}
	return changed
}
