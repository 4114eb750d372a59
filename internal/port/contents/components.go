package contents

import (
	"fmt"
	"path"
	"regexp"
	"slices"

	"golang.org/x/mod/module"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

const (
	maxComponents = 3000
	// goLibrary is how Go's standard library is named in a bill of materials.
	goLibrary = "stdlib"
)

func (s *survey) addComponent(component protocol.Component) {
	if slices.Contains(s.inventory.Components, component) {
		return
	}
	if len(s.inventory.Components) == maxComponents {
		s.refuse("it includes more than %d modules and crates", maxComponents)
		return
	}
	s.inventory.Components = append(s.inventory.Components, component)
}

// lockedCrate matches a crate from elsewhere; those of the workspace have no source.
var lockedCrate = regexp.MustCompile(`(?m)^name = "([\w-]+)"\r?\nversion = "([\w.+-]+)"\r?\nsource = `)

// addCrates lists the lock file's crates. It also has those for tests and other systems, so the list errs on the long side.
func (s *survey) addCrates() {
	if buildsys.Of(*s.Result.Recipe).Language != buildsys.LanguageRust && !slices.Contains(s.Result.Recipe.Toolchains, protocol.ToolchainRust) {
		return
	}
	for _, folder := range []string{s.Result.Recipe.Dir, "."} {
		for _, match := range lockedCrate.FindAllStringSubmatch(s.tree().Read(path.Join(folder, "Cargo.lock")), -1) {
			s.addComponent(protocol.Component{Kind: protocol.ComponentCrate, Name: match[1], Version: match[2]})
		}
	}
}

// noticeFunctions print the licence files of the first of their folders that has any. They avoid `go env`, which is emulated.
const noticeFunctions = `notices() {
  for folder; do
    found=
    for file in "$folder"/LICEN[CS]E* "$folder"/[Ll]icen[cs]e "$folder"/COPYING* "$folder"/NOTICE* "$folder"/UNLICENSE "$folder"/copyright; do
      if [ -f "$file" ]; then head -c 100000 "$file"; echo; found=yes; fi
    done
    [ -z "$found" ] || return 0
  done
}
module() {
  [ -d "${modules:=${GOMODCACHE:-${GOPATH:-$HOME/go}/pkg/mod}}/$1" ] || [ -d "vendor/$2" ] || modules=$(go env GOMODCACHE)
  notices "$modules/$1" "vendor/$2"
}
`

// noticeCommand prints a component's licence files.
func noticeCommand(c protocol.Component) string {
	switch {
	case c.Kind == protocol.ComponentCrate:
		return fmt.Sprintf(`notices "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/%[1]s-%[2]s vendor/%[1]s-%[2]s vendor/%[1]s `+
			`/usr/share/cargo/registry/%[1]s-%[2]s /usr/share/doc/librust-%[1]s-dev`, c.Name, c.Version)
	case c.Name == goLibrary:
		return `notices "$(go list -find -f '{{.Root}}' unsafe || go env GOROOT)" /usr/share/doc/golang-*-src`
	default:
		name, _ := module.EscapePath(c.Name) // a bad name finds no folder
		version, _ := module.EscapeVersion(c.Version)
		return "module " + shellword.Join(name+"@"+version, c.Name)
	}
}
