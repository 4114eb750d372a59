package rules

import (
	"context"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

// missingNames write each kind of need as protocol.Contents.Provides does.
var missingNames = map[string]func(name string) string{
	buildsys.KindHeader:    func(name string) string { return name },
	buildsys.KindLibrary:   func(name string) string { return "lib" + name },
	buildsys.KindPkgConfig: func(name string) string { return name + ".pc" },
	buildsys.KindCMake:     func(name string) string { return name + protocol.CMakePackageSuffix },
}

// Missing names the headers, libraries, and pkg-config and CMake files that a failed build lacks and that the
// distribution has no package for. It returns none if that cannot be told.
func Missing(ctx context.Context, c Case) (names []string) {
	b := newFailedBuild(ctx, c)
	needs := addNew(b.needsIn(b.errors), b.impliedNeeds()...)
	if b.Failure.Phase == protocol.PhaseConfigure {
		needs = addNew(needs, b.needsIn(LastProbe(b.Log))...)
	}
	if _, report, failed := strings.Cut(b.Output, "CMake Error"); failed {
		for _, name := range slices.DeleteFunc(captures(cmakeMissing, report), cmakeHelpers.MatchString) {
			needs = addNew(needs, need{buildsys.KindCMake, name})
		}
	}
	for _, n := range first(needs, 10) {
		write := missingNames[n.kind]
		if write == nil || n.kind == buildsys.KindHeader && !checkedHeader.MatchString(n.name) || len(b.providers(n)) > 0 {
			continue
		}
		// CMake's Find modules look for a library that has no CMake file.
		if n.kind != buildsys.KindCMake || len(b.providersByName(n.name)) == 0 {
			names = append(names, write(n.name))
		}
	}
	if b.err != nil {
		return nil
	}
	return names
}
