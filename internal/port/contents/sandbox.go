package contents

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

const (
	// section starts each answer of the script: a separator that no licence holds, and a title.
	section        = "\x1e"
	maxAnswerBytes = 32 << 20
)

// owners print, for a distribution, who owns what. Alpine needs no first one, as its packages depend on sonames.
var owners = map[protocol.Platform]struct{ libraries, compiledIn string }{
	platform.Debian: {
		// Lines of dpkg's shlibs files, and then the packages that hold the libraries that are its arguments.
		libraries: `cd /var/lib/dpkg/info; cat ./*.shlibs; for name; do printf '/%s\n' "$name"; done | grep -HFf - ./*.list; cd "$OLDPWD"`,
		// A package with headers and no shared library can only have been compiled in.
		compiledIn: `files=$(cat /var/lib/dpkg/info/"$1".list /var/lib/dpkg/info/"$1":*.list)
if echo "$files" | grep -q '^/usr/include/' && ! echo "$files" | grep -q '\.so$'; then echo yes; notices "/usr/share/doc/$1"; fi`,
	},
	platform.Alpine: {
		libraries: ":",
		compiledIn: `files=$(apk info -qL "$1")
if echo "$files" | grep -q '^usr/include/' && ! echo "$files" | grep -q '\.so$'; then echo yes; notices "/usr/share/licenses/$1"; fi`,
	},
}

// askSandbox learns, with one script, who has the libraries that the files need, and the licences of what they include.
func (s *survey) askSandbox(ctx context.Context) error {
	if len(s.inventory.Files)+len(s.inventory.Wheels) == 0 {
		return nil
	}
	s.addCrates()
	var script strings.Builder
	ask := func(title, command string) {
		fmt.Fprintf(&script, "printf '\\036%%s\\n' %s\n%s\n", shellword.Quote(title), command)
	}
	distribution := owners[s.Result.Platform]
	fmt.Fprintf(&script, "set +e\nexec 2>/dev/null\n%slibraries() {\n%s\n}\ncompiled_in() {\n%s\n}\n",
		noticeFunctions, distribution.libraries, distribution.compiledIn)
	if len(s.needed) > 0 {
		ask("libraries", "libraries "+shellword.Join(s.needed...))
	}
	for i, component := range s.inventory.Components {
		ask(strconv.Itoa(i), noticeCommand(component))
	}
	for _, name := range s.Result.Recipe.Packages {
		ask("package "+name, "compiled_in "+shellword.Quote(name))
	}
	ask("end", "")
	var output cappedText
	if _, err := s.Run(ctx, script.String(), &output); err != nil {
		return err
	}
	answers := map[string]string{}
	for answer := range strings.SplitSeq(output.text.String(), section) {
		title, text, _ := strings.Cut(answer, "\n")
		answers[title] = text
	}
	if _, whole := answers["end"]; !whole {
		s.refuse("the sandbox did not tell its libraries and licences within %d MiB: `portyard retry --force` tries again", maxAnswerBytes>>20)
	}
	for i := range s.inventory.Components {
		s.inventory.Components[i].Notices = answers[strconv.Itoa(i)]
	}
	for _, name := range s.Result.Recipe.Packages {
		if notices, included := strings.CutPrefix(answers["package "+name], "yes\n"); included {
			s.addComponent(protocol.Component{Kind: protocol.ComponentSystem, Name: name, Version: s.Result.Environment.Packages[name], Notices: notices})
		}
	}
	for _, soname := range s.needed {
		link := protocol.Link{Soname: soname, Entry: s.supplierOf(soname)}
		if s.Result.Platform == platform.Debian && link.Entry == "" {
			if link.Package, link.AtLeast = debianOwner(answers["libraries"], soname); link.Package == "" {
				s.refuse("it needs %.100s, which it does not install and no package has: add that to its install step", soname)
			}
		}
		s.contents.Links = append(s.contents.Links, link)
	}
	return nil
}

var (
	shlibsLine = regexp.MustCompile(`^(\S+)\s+(\S+)\s+([a-z0-9][a-z0-9+.-]+)(?: \(>= ([^)\s]+)\))?`)
	listLine   = regexp.MustCompile(`^\./([a-z0-9][a-z0-9+.-]+?)(?::\w+)?\.list:(/.+)$`)
)

// debianOwner returns the package that its shlibs file says to depend on for a library, or else the one that holds it.
func debianOwner(answer, soname string) (name, atLeast string) {
	for line := range strings.SplitSeq(answer, "\n") {
		if held := listLine.FindStringSubmatch(line); held != nil {
			if path.Base(held[2]) == soname && !strings.Contains(held[2], "x86_64") && !strings.HasSuffix(held[1], "-cross") && name == "" {
				name = held[1]
			}
		} else if m := shlibsLine.FindStringSubmatch(line); m != nil && !strings.HasSuffix(m[3], "-cross") &&
			slices.Contains([]string{m[1] + ".so." + m[2], m[1] + "-" + m[2] + ".so"}, soname) {
			return m[3], m[4]
		}
	}
	return name, ""
}

// cappedText drops what passes maxAnswerBytes.
type cappedText struct{ text strings.Builder }

func (c *cappedText) Write(text []byte) (int, error) {
	c.text.Write(text[:min(len(text), maxAnswerBytes-c.text.Len())])
	return len(text), nil
}
