package rules

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/shellword"
	"github.com/portyard/portyard/internal/tree"
	"github.com/portyard/portyard/protocol"
)

func goVCS(b *broken) []*draft {
	if !strings.Contains(b.Output, "error obtaining VCS status") && !strings.Contains(b.Output, "detected dubious ownership") {
		return nil
	}
	return b.draft("Build without version control stamps").addToEnv("GOFLAGS", "-buildvcs=false").only()
}

var (
	outputIsFolder = regexp.MustCompile(`build output "([\w.-]+)" already exists and is a directory`)
	goOutputFlag   = regexp.MustCompile(`go build((?: +-[^o ]\S*)*)(?: +-o +\S+)?`)
)

func goOutput(b *broken) []*draft {
	for _, name := range captures(outputIsFolder, b.Output) {
		command := goOutputFlag.ReplaceAllString(b.Failure.Command, "go build$1 -o "+buildsys.OutDir+"/bin/"+name)
		return b.draft("Write %s where no folder has its name", name).replaceInSteps(b.Failure.Command, command).only()
	}
	return nil
}

var brokenVendor = anyOf(`inconsistent vendoring`, `import lookup disabled by -mod=vendor`, `vendor/modules\.txt`)

func goVendor(b *broken) []*draft {
	if !b.says(brokenVendor) {
		return nil
	}
	return b.draft("Take modules from go.mod, not from the vendor folder").addToEnv("GOFLAGS", "-mod=mod").only()
}

// goHelpers are shell functions for scripts that edit go.mod.
//
// resolve records what the packages and their tests import, and no more. The latest release of a
// new dependency may need a newer Go, in which case it takes the last that does not.
const goHelpers = `export GOFLAGS="-mod=mod -buildvcs=false"
log=$(mktemp)
versions() { go list -m -versions "$1" | tr ' ' '\n' | sed 1d; }
resolve() {
  for round in 1 2 3 4 5 6 7 8 9 10 11 12; do
    if go list -deps ./... >/dev/null 2>"$log"; then
      go list -e -deps -test ./... >/dev/null 2>"$log" || cat "$log"
      return 0
    fi
    cat "$log"
    module=$(sed -n 's/.*[ 	]\([^ 	@]*\)@v[^ ]* requires go >= .*/\1/p' "$log" | head -n 1)
    [ -n "$module" ] || return 1
    running=$(go env GOVERSION | cut -d. -f2)
    fitting=$(go list -m -e -f '{{.Version}} {{.GoVersion}}' $(versions "$module" | tail -n 40 | sed "s|^|$module@|") |
      awk -v running="$running" '{ split($2, go, "."); if (go[2] + 0 <= running + 0) last = $1 } END { print last }')
    [ -n "$fitting" ] || return 1
    go get "$module@$fitting"
  done
  return 1
}
`

// pinModules runs a script that edits go.mod, and makes its changes the draft's patch.
func (d *draft) pinModules(script string) (Scratch, bool) {
	b := d.from
	scratch, ok := b.try(d.Recipe, b.toolchainSteps()+goHelpers+script)
	if ok {
		d.copyFrom(scratch, b.inDir("go.mod"), b.inDir("go.sum"))
	}
	return scratch, ok
}

func (d *draft) copyFrom(scratch Scratch, names ...string) {
	changed := tree.New(scratch.Dir)
	for _, name := range names {
		if text := changed.Read(name); text != "" {
			d.write(name, text)
		}
	}
}

var goModInit = regexp.MustCompile(`^(go mod init \S+) && go mod tidy$`)

// goModule turns the step that makes a module into a patch, so that its versions are pinned.
func goModule(b *broken) []*draft {
	at := slices.IndexFunc(b.Recipe.Steps, func(step protocol.Step) bool { return goModInit.MatchString(step.Command) })
	if at < 0 {
		return nil
	}
	d := b.draft("Make the source a Go module").because("Go no longer builds a tree without go.mod.")
	d.Recipe.Steps, d.Groundwork = slices.Delete(d.Recipe.Steps, at, at+1), true
	if _, ok := d.pinModules(goModInit.ReplaceAllString(b.Recipe.Steps[at].Command, "$1") + "\nresolve"); !ok {
		return nil
	}
	return d.only()
}

func foreseeGoModule(b *broken) []*draft {
	b.Failure = protocol.Failure{Cause: protocol.CauseGoModule, Message: "the source has no go.mod"}
	return goModule(b)
}

var untidy = anyOf(`missing go\.sum entry`, `no required module provides`, `updates to go\.(?:mod|sum) needed`, `cannot find module providing`, `replacement directory \S+ does not exist`)

var lostReplacement = regexp.MustCompile(`(?m)([\w./~-]+)@\S+:? .*replacement directory \S+ does not exist`)

func goSums(b *broken) []*draft {
	if !b.says(untidy) {
		return nil
	}
	d := b.draft("Record the modules that the code imports").because("go.mod and go.sum lack modules that the build needs.")
	script := ""
	for _, lost := range captures(lostReplacement, b.errors) {
		script += "go mod edit -dropreplace " + shellword.Quote(lost) + "\n"
	}
	if _, ok := d.pinModules(script + "resolve"); !ok {
		d.pinModules(script + "go mod tidy -e")
	}
	return d.only()
}

// goDependency is a package of another module that does not build.
type goDependency struct{ module, pkg string }

var (
	failedPackage = anyOf(`^# ([\w.~-]+\.\w+/\S+|[\w-]+\.\w+)$`, `imports (\S+): build constraints exclude`, `^package (\S+): build constraints exclude`,
		`^(?:link: )?([\w-]+\.[\w./~-]+?)(?:\.[\w(*).]+)?: (?:relocation target|invalid reference)`, `relocation target ([\w-]+\.\w+/[\w./~-]+)\.\w+ not defined`)
	lacksUnixName = regexp.MustCompile(`undefined: unix\.`)
)

func (b *broken) failedDependencies() []goDependency {
	file, err := modfile.ParseLax("go.mod", []byte(b.tree.Read(b.inDir("go.mod"))), nil)
	if err != nil || file.Module == nil {
		return nil
	}
	// Before Go 1.17, go.mod did not list indirect dependencies.
	modules := captures(regexp.MustCompile(`(?m)^(\S+) v`), b.tree.Read(b.inDir("go.sum")))
	for _, required := range file.Require {
		modules = addNew(modules, required.Mod.Path)
	}
	modules = append(modules, file.Module.Mod.Path)
	slices.SortFunc(modules, func(x, y string) int { return cmp.Compare(len(y), len(x)) })
	var failed []goDependency
	for _, pkg := range captures(failedPackage, b.Output) {
		at := slices.IndexFunc(modules, func(name string) bool { return strings.HasPrefix(pkg+"/", name+"/") })
		if at >= 0 && modules[at] != file.Module.Mod.Path && module.CheckImportPath(pkg) == nil &&
			!slices.ContainsFunc(failed, func(known goDependency) bool { return known.module == modules[at] }) {
			failed = append(failed, goDependency{modules[at], pkg})
		}
	}
	if failing := captures(failedPackage, b.Output); b.says(lacksUnixName) && len(failing) > 0 {
		failed = slices.Insert(failed, 0, goDependency{"golang.org/x/sys", failing[0]})
	}
	return failed
}

// smallestUpgrade bisects a module's later releases for the first with which a package builds.
// It starts with the very next, which is the usual answer.
const smallestUpgrade = `module=%s package=%s
current=$(go list -m -f '{{.Version}}' "$module")
later=$( (versions "$module"; echo "$current") | grep -v -e '-\(rc\|alpha\|beta\)' | sed 's/-/~/' | sort -uV | sed 's/~/-/' | awk -v current="$current" 'seen; $0 == current { seen = 1 }')
set -- ${later:-latest}
touch go.sum; cp go.mod "$log.mod"; cp go.sum "$log.sum"
low=1 high=$# next=1 found=
while [ $low -le $high ]; do
  version=$(echo "$@" | cut -d' ' -f$next)
  if go get "$module@$version" >"$log" 2>&1 && go build -o /dev/null "$package" >"$log" 2>&1 && %s; then
    found=$version high=$((next - 1))
  elif grep -q 'requires go' "$log"; then
    high=$((next - 1))
  else
    low=$((next + 1))
  fi
  cp "$log.mod" go.mod; cp "$log.sum" go.sum
  next=$(((low + high) / 2))
done
[ -n "$found" ] || { cat "$log"; exit 1; }
go get "$module@$found"
resolve
echo "upgraded to $(go list -m -f '{{.Version}}' "$module")"`

var (
	upgradedTo  = regexp.MustCompile(`upgraded to (v\S+)`)
	linkerError = regexp.MustCompile(`relocation target|invalid reference`)
)

func goUpgrade(b *broken) []*draft {
	for _, failed := range first(b.failedDependencies(), 3) {
		d := b.withoutVendor(b.draft("").because("The pinned version does not build for riscv64. This is the first later release that does."))
		links := "true"
		if b.says(linkerError) {
			links = `go build -o "$log.bin/" ./... >"$log" 2>&1`
		}
		if scratch, ok := d.pinModules(fmt.Sprintf(smallestUpgrade, shellword.Quote(failed.module), shellword.Quote(failed.pkg), links)); ok {
			d.Summary = "Upgrade " + failed.module + " to " + strings.Join(captures(upgradedTo, scratch.Output), "")
			return d.only()
		}
	}
	return nil
}

// withoutVendor makes a change to go.mod count in a tree that has its modules vendored.
func (b *broken) withoutVendor(d *draft) *draft {
	if b.tree.Has(b.inDir("vendor")) {
		d.addToEnv("GOFLAGS", "-mod=mod")
	}
	return d
}

// successors are maintained forks with the same API, at their first release that has riscv64.
var successors = map[string]string{
	"github.com/boltdb/bolt":  "go.etcd.io/bbolt@v1.3.5",
	"github.com/coreos/bbolt": "go.etcd.io/bbolt@v1.3.5",
	"github.com/kr/pty":       "github.com/creack/pty@v1.1.9",
}

func goSuccessor(b *broken) []*draft {
	var drafts []*draft
	for _, failed := range b.failedDependencies() {
		successor, known := successors[failed.module]
		if !known {
			continue
		}
		d := b.withoutVendor(b.draft("Replace %s by %s", failed.module, successor)).because("The module is abandoned and lacks riscv64. Its successor has the same API.").guess()
		if _, ok := d.pinModules("go mod edit -replace " + failed.module + "=" + successor + "\nresolve"); ok {
			drafts = append(drafts, d)
		}
	}
	return drafts
}

var (
	runningGo    = regexp.MustCompile(`go\.mod requires go >= \S+ \(running go (1\.\d+)`)
	goDirectives = regexp.MustCompile(`(?m)^go 1\.\S+\n(?:\s*toolchain \S+\n)?`)
)

// goDirective is for when the Go that a module asks for cannot be had. Many ask for more than they use.
func goDirective(b *broken) []*draft {
	for _, version := range captures(runningGo, b.errors) {
		return b.draft("Allow Go %s", version).because("The code builds with an older Go than go.mod asks for.").guess().
			edit(path.Clean(b.inDir("go.mod")), func(text string) string { return goDirectives.ReplaceAllString(text, "go "+version+".0\n") }).only()
	}
	return nil
}
