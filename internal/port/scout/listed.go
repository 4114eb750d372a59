package scout

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"pault.ag/go/debian/dependency"

	"github.com/portyard/portyard/internal/base/stanza"
	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

// KindPackage is the kind of a protocol.Dependency that the tree's packaging, CI or instructions list.
// Its name is that of some distribution, and often of an old release.
const KindPackage = "package"

// Generators are the programs, other than for documents, that builds run to write their sources.
var Generators = strings.Fields(`bison flex gperf ragel re2c gengetopt gawk intltool autoconf-archive libtool-bin wayland-protocols protobuf-compiler`)

const (
	maxListed    = 60
	maxListBytes = 256 << 10
)

// lists are the files in which a project says what to install, the most trusted first.
var lists = []struct {
	file *regexp.Regexp
	read func(text string) []string
}{
	{regexp.MustCompile(`^(?:[^/]+/)?debian/control(?:\.in)?$`), readControl},
	{regexp.MustCompile(`(?i)^(?:docs?/)?(?:readme|install|build|compil|hacking)[\w-]*(?:\.(?:md|txt|rst|markdown|adoc|org|linux|unix))?$`), readInstalls},
	{regexp.MustCompile(`^\.(?:github/workflows|circleci|builds|woodpecker)/[^/]+\.ya?ml$|^\.(?:travis|gitlab-ci|cirrus|drone)\.yml$|^\.?ci/[^/]+$`), readInstalls},
	{regexp.MustCompile(`^(?:[^/]+/)?(?:Docker|Container)file[^/]*$`), readInstalls},
	{regexp.MustCompile(`^(?:[^/]+/){0,2}[^/]+\.spec(?:\.in)?$`), readSpec},
}

// listed returns the libraries and generators that the tree tells people and its CI to install.
// The rest of such a list serves packaging, documents, checkers or other machines.
func listed(source *tree.Tree) []protocol.Dependency {
	var found []protocol.Dependency
	var names []string
	for _, list := range lists {
		for _, file := range source.Files() {
			if strings.Count(file, "/") > 2 {
				break
			}
			if !list.file.MatchString(file) {
				continue
			}
			text, _ := source.Head(file, maxListBytes)
			for _, name := range list.read(strings.TrimPrefix(strings.ReplaceAll(text, "\r", ""), "\ufeff")) {
				kind := KindPackage
				if module := specModule.FindStringSubmatch(name); module != nil {
					kind, name = buildsys.KindPkgConfig, module[1]
				} else if !devPackage.MatchString(name) && !slices.Contains(Generators, name) {
					continue
				}
				if len(found) < maxListed && !slices.Contains(names, name) {
					names, found = append(names, name), append(found, protocol.Dependency{Kind: kind, Name: name, File: file, Optional: true})
				}
			}
		}
	}
	return found
}

var (
	devPackage  = regexp.MustCompile(`^[A-Za-z0-9][\w+.-]{0,60}-dev(?:el)?$`)
	specModule  = regexp.MustCompile(`^pkgconfig\(([A-Za-z][\w+.-]{0,60})\)$`)
	specNeeds   = regexp.MustCompile(`(?im)^BuildRequires:(.*)`)
	comment     = regexp.MustCompile(`(?m)^#.*\n`)
	installs    = regexp.MustCompile(`\bapt(?:-get|itude)?\b|\b(?:Debian|Ubuntu)\b`)
	packageWord = regexp.MustCompile(`[\w+./:@-]*[\w+]`)
	riscv64     = dependency.Arch{ABI: "base", Libc: "gnu", OS: "linux", CPU: "riscv64"}
)

func readControl(text string) (names []string) {
	_ = stanza.Read(strings.NewReader(comment.ReplaceAllString(text, "")), func(s stanza.Stanza) { // no line can be too long
		for _, field := range []string{"Build-Depends", "Build-Depends-Arch"} {
			if !strings.Contains(string(s), "\n"+field+":") {
				continue
			}
			// One by one, since a template's placeholder would spoil the whole field.
			for relation := range strings.SplitSeq(s.Field(field)+" "+strings.Join(s.Lines(field), " "), ",") {
				if parsed, err := dependency.Parse(strings.TrimSpace(relation)); err == nil {
					for _, possibility := range parsed.GetPossibilities(riscv64) {
						names = append(names, possibility.Name)
					}
				}
			}
		}
	})
	return names
}

// readInstalls takes every word, since lists come as commands, as YAML and as prose.
func readInstalls(text string) []string {
	if !installs.MatchString(text) {
		return nil
	}
	return slices.DeleteFunc(packageWord.FindAllString(text, -1), func(word string) bool { return strings.HasSuffix(word, "-devel") })
}

func readSpec(text string) (names []string) {
	for _, line := range specNeeds.FindAllStringSubmatch(text, -1) {
		names = append(names, strings.Fields(strings.ReplaceAll(line[1], ",", " "))...)
	}
	return names
}

// generated maps the extension of a grammar to the program that turns it into C.
var generated = map[string]string{".y": "bison", ".yy": "bison", ".ypp": "bison", ".l": "flex", ".ll": "flex", ".lpp": "flex", ".gperf": "gperf"}

// generatorsNeeded returns the programs for the grammars whose output does not come with the source.
func generatorsNeeded(source *tree.Tree) []protocol.Dependency {
	var found []protocol.Dependency
	for _, file := range source.Files() {
		program, stem := generated[path.Ext(file)], strings.TrimSuffix(file, path.Ext(file))
		if program == "" || tree.IsSideFile(file) || slices.ContainsFunc(found, func(d protocol.Dependency) bool { return d.Name == program }) {
			continue
		}
		shipped := slices.ContainsFunc([]string{".c", ".cc", ".cpp", ".tab.c", ".yy.c"}, func(output string) bool { return source.Has(stem + output) })
		// Lisp, LLVM and manual pages use the same extensions.
		if !shipped && strings.Contains(source.Read(file), "\n%%") {
			found = append(found, protocol.Dependency{Kind: buildsys.KindProgram, Name: program, File: file})
		}
	}
	return found
}
