package buildsys

import (
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

// The kinds of protocol.Dependency.
const (
	KindHeader    = "header"
	KindLibrary   = "library"
	KindProgram   = "program"
	KindPkgConfig = "pkg-config"
	KindCMake     = "cmake"
	KindMacro     = "m4"
)

// Declarations is what a tree's build files ask for and make.
type Declarations struct {
	Dependencies []protocol.Dependency
	Outputs      []string
	// file is the one being read.
	file string
}

// Option is one of a project's own build options.
type Option struct {
	Name string
	// On and Off are the arguments that set it. One is empty if that is the default.
	On, Off string
	// Offer is the help text of the project's own option, if that is off by default.
	Offer string
}

// File is a file of a source tree, which is read only if it is of interest.
type File struct {
	Tree *tree.Tree
	Path string
}

func (f File) base() string { return path.Base(f.Path) }

func (f File) text() string { return f.Tree.Read(f.Path) }

var hashComment = regexp.MustCompile(`(?m)^[ \t]*(?:#|dnl\b).*$`)

// code is the text without its comment lines.
func (f File) code() string { return hashComment.ReplaceAllString(f.text(), "") }

// Declared reads the build files of the recipe's system.
func Declared(source *tree.Tree, recipe protocol.Recipe) Declarations {
	var found Declarations
	if read := Of(recipe).Declared; read != nil {
		for _, found.file = range source.Files() {
			read(&found, File{source, found.file})
		}
	}
	return found
}

// Options lists the project's build options, each once.
func Options(source *tree.Tree, recipe protocol.Recipe) []Option {
	read := Of(recipe).Options
	if read == nil {
		return nil
	}
	var found []Option
	for _, name := range source.Files() {
		for _, option := range read(File{source, name}, recipe.Dir) {
			if !slices.Contains(found, option) {
				found = append(found, option)
			}
		}
	}
	return found
}

var plainName = regexp.MustCompile(`^[A-Za-z_][\w./+-]*$`)

func (d *Declarations) needs(kind, name string, optional bool) {
	if !plainName.MatchString(name) {
		return
	}
	at := slices.IndexFunc(d.Dependencies, func(known protocol.Dependency) bool { return known.Kind == kind && known.Name == name })
	if at < 0 {
		d.Dependencies = append(d.Dependencies, protocol.Dependency{Kind: kind, Name: name, File: d.file, Optional: optional})
	} else if !optional {
		d.Dependencies[at].Optional = false
	}
}

func (d *Declarations) makes(name string) {
	if plainName.MatchString(name) && !slices.Contains(d.Outputs, name) && !tree.IsSideFile(d.file) {
		d.Outputs = append(d.Outputs, name)
	}
}

var (
	versionPart   = regexp.MustCompile(`\s*[<>=!]+\s*\S+`)
	linkFlag      = regexp.MustCompile(`(?m)(?:^|[\s=])-l([A-Za-z][\w+.-]*)`)
	pkgConfigCall = regexp.MustCompile(`(?:pkg-config:?|pkgconf|\$[({]PKG_?CONFIG[)}])((?:[ \t]+(?:--variable=\w+|[\w.+-]+))+)`)
	configCall    = regexp.MustCompile(`[\s(\x60]([a-z][\w.+]*-config) +--(?:c(?:xx|pp)?flags|libs)\b`)
)

func (d *Declarations) readFlags(text string, optional bool) {
	for _, match := range linkFlag.FindAllStringSubmatch(text, -1) {
		if !slices.Contains([]string{"c", "m", "dl", "rt", "pthread", "util", "stdc++", "gcc"}, match[1]) {
			d.needs(KindLibrary, match[1], optional)
		}
	}
	for _, match := range configCall.FindAllStringSubmatch(text, -1) {
		if match[1] != "pkg-config" {
			d.needs(KindProgram, match[1], optional)
		}
	}
	for _, match := range pkgConfigCall.FindAllStringSubmatch(text, -1) {
		for name := range strings.FieldsSeq(match[1]) {
			d.needs(KindPkgConfig, name, optional)
		}
	}
}

// nesting returns how many blocks are open at an offset, given a pattern whose first group opens one and whose other matches close one.
func nesting(text string, block *regexp.Regexp) func(offset int) int {
	marks := block.FindAllStringSubmatchIndex(text, -1)
	return func(offset int) (depth int) {
		for _, mark := range marks {
			if mark[0] >= offset {
				break
			} else if mark[2] >= 0 {
				depth++
			} else {
				depth = max(depth-1, 0)
			}
		}
		return depth
	}
}

// calls yields the groups of each match of call, and whether the build may not reach it: it stands in a block, or in a side part.
func (f File) calls(call, block *regexp.Regexp) iter.Seq2[[]string, bool] {
	text := f.code()
	depthAt := nesting(text, block)
	aside := tree.IsSideFile(f.Path) || strings.Count(f.Path, "/") > 1
	return func(yield func([]string, bool) bool) {
		for _, at := range call.FindAllStringIndex(text, 1000) {
			if !yield(call.FindStringSubmatch(text[at[0]:at[1]]), aside || depthAt(at[0]) > 0) {
				return
			}
		}
	}
}
