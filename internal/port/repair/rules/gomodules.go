package rules

import (
	"cmp"
	_ "embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

func goVCS(b *failedBuild) []*draft {
	if !strings.Contains(b.Output, "error obtaining VCS status") && !strings.Contains(b.Output, "detected dubious ownership") {
		return nil
	}
	return b.draft("Build without version control stamps").addToEnv("GOFLAGS", "-buildvcs=false").only()
}

var (
	outputIsFolder = regexp.MustCompile(`build output "([\w.-]+)" already exists and is a directory`)
	goOutputFlag   = regexp.MustCompile(`go build((?: +-[^o ]\S*)*)(?: +-o +\S+)?`)
)

func goOutput(b *failedBuild) []*draft {
	for _, name := range captures(outputIsFolder, b.Output) {
		command := goOutputFlag.ReplaceAllString(b.Failure.Command, "go build$1 -o "+buildsys.OutDir+"/bin/"+name)
		return b.draft("Write %s where no folder has its name", name).replaceInSteps(b.Failure.Command, command).only()
	}
	return nil
}

var brokenVendor = anyOf(`inconsistent vendoring`, `import lookup disabled by -mod=vendor`, `vendor/modules\.txt`)

var goVendor = onError(brokenVendor, func(b *failedBuild) *draft {
	return b.draft("Take modules from go.mod, not from the vendor folder").skipVendor()
})

//go:embed scripts/go-helpers.sh
var goHelpers string

// pinModules runs a script that edits go.mod, and makes its changes the draft's patch.
func (d *draft) pinModules(script string, settings ...string) (Scratch, bool) {
	b := d.from
	scratch, ok := b.try(d.Recipe, b.toolchainSteps()+strings.Join(settings, "")+goHelpers+script)
	if ok {
		d.copyFrom(scratch, slices.Concat(b.goModuleFiles("go.mod"), b.goModuleFiles("go.sum"), []string{b.inDir("go.work"), b.inDir("go.work.sum")})...)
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
func goModule(b *failedBuild) []*draft {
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

func anticipateGoModule(b *failedBuild) []*draft {
	b.Failure = protocol.Failure{Cause: protocol.CauseGoModule, Message: "the source has no go.mod"}
	return goModule(b)
}

var incompleteModule = anyOf(`missing go\.sum entry`, `no required module provides`, `updates to go\.(?:mod|sum) needed`,
	`cannot find module providing`, `replacement directory \S+ does not exist`)

var missingReplacement = regexp.MustCompile(`(?m)([\w./~-]+)@\S+:? .*replacement directory \S+ does not exist`)

func goSums(b *failedBuild) []*draft {
	if !b.hasError(incompleteModule) {
		return nil
	}
	d := b.draft("Record the modules that the code imports").because("go.mod and go.sum lack modules that the build needs.")
	script := ""
	for _, lost := range captures(missingReplacement, b.errors) {
		script += "go mod edit -dropreplace " + shellword.Quote(lost) + "\n"
	}
	if _, ok := d.pinModules(script + "resolve"); !ok {
		d.pinModules(script + "tidy")
	}
	return d.only()
}

// goDependency is a package of another module that does not build.
type goDependency struct{ module, pkg string }

var (
	failedPackage = anyOf(`^# ([\w.~-]+\.\w+/\S+|[\w-]+\.\w+)$`, `imports (\S+): build constraints exclude`,
		`^package (\S+): build constraints exclude`,
		`^(?:link: )?([\w-]+\.[\w./~-]+?)(?:\.[\w(*).]+)?: (?:relocation target|invalid reference)`,
		`relocation target ([\w-]+\.\w+/[\w./~-]+)\.\w+ not defined`)
	summedModule  = regexp.MustCompile(`(?m)^(\S+) v`)
	lacksUnixName = regexp.MustCompile(`undefined: unix\.`)
)

func (b *failedBuild) failedDependencies() []goDependency {
	var modules, own []string
	for _, name := range b.goModuleFiles("go.mod") {
		file, err := modfile.ParseLax(name, []byte(b.tree.Read(name)), nil)
		if err != nil || file.Module == nil {
			continue
		}
		// Before Go 1.17, go.mod did not list indirect dependencies.
		modules = addNew(modules, captures(summedModule, b.tree.Read(path.Join(path.Dir(name), "go.sum")))...)
		for _, required := range file.Require {
			modules = addNew(modules, required.Mod.Path)
		}
		own = append(own, file.Module.Mod.Path)
	}
	if len(own) == 0 {
		return nil
	}
	modules = append(modules, own...)
	slices.SortFunc(modules, func(x, y string) int { return cmp.Compare(len(y), len(x)) })
	var failed []goDependency
	for _, pkg := range captures(failedPackage, b.Output) {
		at := slices.IndexFunc(modules, func(name string) bool { return strings.HasPrefix(pkg+"/", name+"/") })
		if at >= 0 && !slices.Contains(own, modules[at]) && module.CheckImportPath(pkg) == nil &&
			!slices.ContainsFunc(failed, func(known goDependency) bool { return known.module == modules[at] }) {
			failed = append(failed, goDependency{modules[at], pkg})
		}
	}
	if failing := captures(failedPackage, b.Output); b.hasError(lacksUnixName) && len(failing) > 0 {
		failed = slices.Insert(failed, 0, goDependency{"golang.org/x/sys", failing[0]})
	}
	return failed
}

//go:embed scripts/go-upgrade.sh
var goUpgradeScript string

var (
	upgradedTo  = regexp.MustCompile(`upgraded to (v\S+)`)
	linkerError = regexp.MustCompile(`.*(?:relocation target|invalid reference).*`)
)

func goUpgrade(b *failedBuild) []*draft {
	// No release brings a C library that the system lacks.
	if b.Failure.Cause == protocol.CauseMissingDep {
		return nil
	}
	// Whether a module links shows only once all others compile, so those go first.
	var compiling, linking []goDependency
	linkErrors := strings.Join(linkerError.FindAllString(b.errors, -1), "\n")
	for _, failed := range b.failedDependencies() {
		if strings.Contains(linkErrors, failed.module) {
			linking = append(linking, failed)
		} else {
			compiling = append(compiling, failed)
		}
	}
	for _, failed := range first(slices.Concat(compiling, linking), 3) {
		if b.modulePatchStep(failed.module) != "" {
			continue
		}
		d := b.withoutVendor(b.draft("").because("The pinned version does not build for riscv64. This is the first later release that does."))
		settings := fmt.Sprintf("module=%s package=%s link=%t learned=%s\n",
			shellword.Quote(failed.module), shellword.Quote(failed.pkg), slices.Contains(linking, failed), shellword.Quote(b.learnedRelease(failed.module)))
		if scratch, ok := d.pinModules(goUpgradeScript, settings); ok {
			d.Summary = "Upgrade " + failed.module + " to " + strings.Join(captures(upgradedTo, scratch.Output), "")
			return d.only()
		}
	}
	return nil
}

// withoutVendor makes a change to go.mod count in a tree that has its modules vendored.
func (b *failedBuild) withoutVendor(d *draft) *draft {
	if b.tree.Has(b.inDir("vendor")) {
		d.skipVendor()
	}
	return d
}

func (d *draft) skipVendor() *draft {
	mode := "-mod=mod"
	if len(d.from.workspace()) > 0 {
		mode = "-mod=readonly"
	}
	return d.addToEnv("GOFLAGS", mode).concede("the vendor folder is not used, so any changes made in it are lost")
}

// successors are maintained forks with the same API, at their first release that has riscv64.
var successors = map[string]string{
	"github.com/boltdb/bolt":  "go.etcd.io/bbolt@v1.3.5",
	"github.com/coreos/bbolt": "go.etcd.io/bbolt@v1.3.5",
	"github.com/kr/pty":       "github.com/creack/pty@v1.1.9",
}

func goSuccessor(b *failedBuild) []*draft {
	var drafts []*draft
	for _, failed := range b.failedDependencies() {
		successor, known := successors[failed.module]
		if !known {
			continue
		}
		d := b.withoutVendor(b.draft("Replace %s by %s", failed.module,
			successor)).because("The module is abandoned and lacks riscv64. Its successor has the same API.").guess()
		// The successor's package may have another name, so each import gives it the old one.
		unnamed := regexp.MustCompile(`(?m)^((?:import)?[ \t]+)("` + regexp.QuoteMeta(failed.module) + `")`)
		isOwn := func(name string) bool { return path.Ext(name) == ".go" && !strings.Contains("/"+name, "/vendor/") }
		for _, name := range b.grep(isOwn, `"`+failed.module+`"`) {
			d.edit(name, func(text string) string { return unnamed.ReplaceAllString(text, "${1}"+path.Base(failed.module)+" $2") })
		}
		// A dependency's own import cannot be given a name.
		check := `if go build -o /dev/null $all 2>&1 | grep 'pkg/mod/.* imported as '; then exit 1; fi`
		if _, ok := d.pinModules(b.goReplace() + failed.module + "=" + successor + "\nresolve\n" + check); ok {
			drafts = append(drafts, d)
		}
	}
	return drafts
}
