package packagelists

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/protocol"
)

const (
	maxNameLength = 100
	maxProblems   = 10_000
)

var (
	namePattern   = regexp.MustCompile(`^\w[\w.+-]*$`)
	unsafeInNames = regexp.MustCompile(`[^\w.+-]+`)
)

// builder gathers packages and problems from every format.
type builder struct {
	list   List
	failed bool
	// file and dir are the list being read, and the folder that its paths start from.
	file, dir string
	// attached counts the bytes of recipes and patches, which defaults can multiply.
	attached int
}

func (b *builder) report(at Position, severity Severity, name, format string, args ...any) {
	firstFailure := severity == Unreadable && !b.failed
	b.failed = b.failed || firstFailure
	if len(b.list.Problems) < maxProblems || firstFailure {
		message := fmt.Sprintf("%.500s", fmt.Sprintf(format, args...))
		b.list.Problems = append(b.list.Problems, Problem{at, severity, name, message})
	}
}

func (b *builder) fail(line int, format string, args ...any) {
	b.report(Position{b.file, line}, Unreadable, "", format, args...)
}

func (b *builder) warn(line int, format string, args ...any) {
	b.report(Position{b.file, line}, Warning, "", format, args...)
}

// addEntry adds the package that fields make of the defaults.
func (b *builder) addEntry(pkg protocol.Package, line int, fields []field) {
	at := Position{b.file, line}
	if len(b.list.Packages) >= maxPackages {
		if !b.failed {
			b.fail(line, "more than %d packages: split the list", maxPackages)
		}
		return
	}
	defaultRef := pkg.Ref
	pkg.Ref = ""
	b.apply(&pkg, fields)
	if pkg.URL == "" {
		b.fail(line, "the entry has no url")
		return
	}
	written := pkg.URL
	if path := source.LocalPath(written); path == written {
		pkg.URL = fileutil.Absolute(b.dir, path)
	}
	if !slices.ContainsFunc(fields, func(f field) bool { return f.name == "ref" }) && takesRef(pkg) {
		pkg.Ref = defaultRef
	}
	switch err := source.Validate(pkg); {
	case errors.Is(err, source.ErrCredentials):
		b.fail(line, "%v", err)
		return
	case err != nil && pkg.Skip == "":
		b.report(at, BadSource, pkg.Name, "%v", err)
	case pkg.Skip == "" && source.IsLocal(pkg.URL):
		if _, err := os.Stat(source.LocalPath(pkg.URL)); err != nil {
			b.report(at, Warning, pkg.Name, "cannot read %s: %v%s", source.LocalPath(pkg.URL), errors.Unwrap(err), schemeHint(written))
		}
	}
	b.list.Packages, b.list.Positions = append(b.list.Packages, pkg), append(b.list.Positions, at)
}

// takesRef reports whether the defaults' ref applies: in a mixed list, only git entries have refs.
func takesRef(pkg protocol.Package) bool {
	pkg.Ref = "HEAD"
	if source.Validate(pkg) != nil {
		return false
	}
	u, err := url.Parse(pkg.URL)
	return !source.IsLocal(pkg.URL) || err == nil && u.Scheme == "file" || strings.HasSuffix(pkg.URL, ".git")
}

func (b *builder) finish() (*List, error) {
	b.dropRepeats()
	b.assignNames()
	b.checkDepends()
	slices.SortStableFunc(b.list.Problems, func(x, y Problem) int { return cmp.Or(cmp.Compare(x.File, y.File), cmp.Compare(x.Line, y.Line)) })
	if b.failed {
		return nil, &Error{b.list.Problems}
	}
	return &b.list, nil
}

// dropRepeats keeps one of each nameless entry that says exactly what an earlier one does.
func (b *builder) dropRepeats() {
	first, kept := map[string]int{}, 0
	for i, pkg := range b.list.Packages {
		if earlier, ok := first[pkg.URL]; ok && pkg.Name == "" && reflect.DeepEqual(pkg, b.list.Packages[earlier]) {
			b.report(b.list.Positions[i], Warning, "", "%s is listed twice, and is ported once", pkg.URL)
			continue
		}
		first[pkg.URL] = kept
		b.list.Packages[kept], b.list.Positions[kept] = pkg, b.list.Positions[i]
		kept++
	}
	b.list.Packages, b.list.Positions = b.list.Packages[:kept], b.list.Positions[:kept]
}

// assignNames checks that names are unique whatever their case, and derives the missing ones.
// Entries with the same name all take a longer one, so that no name depends on the order of the list.
func (b *builder) assignNames() {
	taken, wanted := map[string]Position{}, map[string]int{}
	candidates := make([][]string, len(b.list.Packages))
	for i, pkg := range b.list.Packages {
		if pkg.Name == "" {
			for _, name := range source.Names(pkg.URL) {
				candidates[i] = append(candidates[i], safeName(name))
			}
			candidates[i] = slices.Compact(candidates[i])
			for _, name := range candidates[i] {
				wanted[strings.ToLower(name)]++
			}
		} else if first, ok := taken[strings.ToLower(pkg.Name)]; ok {
			b.report(b.list.Positions[i], Unreadable, "", "duplicate name %q, first used at %s:%d: rename one", pkg.Name, first.File, first.Line)
		} else {
			taken[strings.ToLower(pkg.Name)] = b.list.Positions[i]
		}
	}
	free := func(name string) bool { _, used := taken[strings.ToLower(name)]; return !used }
	numbers := map[string]int{}
	for i := range b.list.Packages {
		if b.list.Packages[i].Name != "" {
			continue
		}
		name := append(candidates[i], "package")[0]
		if at := slices.IndexFunc(candidates[i], func(c string) bool { return wanted[strings.ToLower(c)] == 1 && free(c) }); at >= 0 {
			name = candidates[i][at]
		}
		for base := name; !free(name); {
			numbers[base]++
			name = fmt.Sprintf("%.90s-%d", base, numbers[base]+1)
		}
		b.list.Packages[i].Name, taken[strings.ToLower(name)] = name, b.list.Positions[i]
	}
}

// safeName makes text fit to be one element of a path.
func safeName(text string) string {
	name := strings.Trim(unsafeInNames.ReplaceAllString(text, "-"), "-.")
	name = strings.TrimLeft(name, "-.+")
	return cmp.Or(name[:min(len(name), maxNameLength)], "package")
}
