package verify

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

// Project is what a build was meant to make.
type Project struct {
	Name   string
	Recipe protocol.Recipe
	// Pristine and Stage are the local folders of its source and its staged install.
	Pristine, Stage string
}

// CheckPurpose holds back outputs that are not what the project is. A list that says what to expect needs no such check.
func (o *Outputs) CheckPurpose(p Project) {
	source := tree.New(p.Pristine)
	if o.Cause == protocol.CauseNoOutput {
		if reason := buildsys.NoNativeCode(source, p.Name); reason != "" {
			o.Verification.Reason = reason
		}
	}
	if o.Cause != "" {
		return
	}
	if at := slices.IndexFunc(o.built, file.mistagged); at >= 0 && buildsys.Of(p.Recipe) == buildsys.Python {
		o.refuse(protocol.Unverified, protocol.CauseNoOutput,
			"%s holds riscv64 code, but its tag is for other machines: build it with --plat-name linux_riscv64", o.built[at].path())
		return
	}
	// A Go library's packages lie under its module's path, which may sound like anything.
	inGo := buildsys.Of(p.Recipe).Language == buildsys.LanguageGo
	own := slices.DeleteFunc(slices.Clone(o.built), func(f file) bool {
		return f.role() != "primary" && !f.isNamedAfter(p.Name) && (!inGo || f.kind != typeStatic)
	})
	switch {
	case len(own) == 0 && !stagesHeaders(p.Stage):
		o.refuse(protocol.Unverified, protocol.CauseNoOutput,
			`the build made only tests or examples, such as %s: if that is the product, name it in the entry's "expect"`, o.built[0].path())
	case slices.ContainsFunc(own, func(f file) bool { return f.kind == typeProgram || f.kind == typeWheel }):
	case strings.HasPrefix(p.Name, "lib") || !slices.Contains(buildsys.Declared(source, p.Recipe).Outputs, p.Name):
	case len(own) > 0 && !slices.ContainsFunc(own, func(f file) bool { return f.isLibraryToShip(p.Name) }):
		o.refuse(protocol.Unverified, protocol.CauseMissingExpected, "the build files declare the program %s, but the build made only %s", p.Name, own[0].path())
	default:
		o.Warnings = append(o.Warnings, "the build files declare the program "+p.Name+", which this build did not make")
	}
}

// isNamedAfter reports whether a file that sounds like a test or a benchmark only bears its project's name.
func (f file) isNamedAfter(project string) bool {
	word := sideOutput.FindStringSubmatch(f.name)
	return word != nil && strings.Contains(strings.ToLower(project), strings.ToLower(word[2])) &&
		!sideOutput.MatchString(strings.ReplaceAll(f.name, word[2], ""))
}

// isLibraryToShip tells a library from an archive that a build makes on its way to a program.
func (f file) isLibraryToShip(project string) bool {
	return f.kind == typeShared || f.folder.Name != protocol.OutputsTree || strings.Contains(path.Base(f.name), project)
}

// stagesHeaders reports whether headers were installed. Of a library that is nothing else, only tests can be compiled.
func stagesHeaders(stage string) (found bool) {
	tree.New(stage).Walk(".", func(name string, entry fs.DirEntry) error {
		if found = !entry.IsDir() && strings.Contains("/"+name, "/include/"); found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}
