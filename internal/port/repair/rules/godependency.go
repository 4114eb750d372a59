package rules

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

// modulePatches is the folder of the source that holds patches for modules. Go's ./... skips the name.
const modulePatches = "_patches"

// patchModule is a format of the module, its version, the folder of its patches and the command that
// replaces it. The step does nothing once the project has moved to another version.
const patchModule = `module=%s version=%s
if [ "$(go list -m -f '{{.Version}}' "$module")" = "$version" ]; then
  copy=/tmp/portyard-modules/$module@$version
  go mod download "$module"
  rm -rf "$copy"
  mkdir -p "$copy"
  cp -R "$(go list -m -f '{{.Dir}}' "$module")/." "$copy"
  chmod -R u+w "$copy"
  [ -f "$copy/go.mod" ] || echo "module $module" >"$copy/go.mod"
  for change in %s/*.patch; do patch -p1 -N -d "$copy" <"$change"; done
  %s"$module@$version=$copy"
fi`

// copyModule follows the settings of $module, and lays its source, as the build has it, in _module.
const copyModule = `
go mod download "$module"
mkdir _module
cp -R "$(go list -m -f '{{.Dir}}' "$module")/." _module
chmod -R u+w _module
go list -m -f 'copied {{.Version}} from {{.Dir}}' "$module"`

var copiedModule = regexp.MustCompile(`(?m)^copied (v\S+) from (\S+)$`)

// goModulePatch asks the rules for a project's own code about a dependency that no release mends,
// and carries their edit as a patch.
func goModulePatch(b *failedBuild) []*draft {
	if !strings.Contains(b.errors, "@v") {
		return nil
	}
	var drafts []*draft
	for _, failed := range first(b.failedDependencies(), 3) {
		script := b.toolchainSteps() + b.modulePatchStep(failed.module) + "\nmodule=" + shellword.Quote(failed.module) + copyModule
		scratch, ok := b.try(b.Recipe, script)
		copied := copiedModule.FindStringSubmatch(scratch.Output)
		if !ok || copied == nil || !semver.IsValid(copied[1]) {
			continue
		}
		inner := b.within(tree.Within(scratch.Dir, b.inDir("_module")), path.Base(copied[2]))
		for _, edit := range slices.Concat(goSyscalls(inner), goArchFiles(inner), goRegisters(inner)) {
			if edit.changed() {
				drafts = append(drafts, b.carry(edit, failed.module, copied[1]))
			}
		}
		if slices.ContainsFunc(drafts, func(d *draft) bool { return d.Refusal == nil }) {
			break
		}
	}
	return drafts
}

// within returns the failure as it would be if a module were the source. Errors name its folder.
func (b *failedBuild) within(module *tree.Tree, folder string) *failedBuild {
	inner := &failedBuild{Case: b.Case, ctx: b.ctx, tree: module}
	inner.Recipe = protocol.Recipe{BuildSystem: b.Recipe.BuildSystem}
	cited := regexp.MustCompile(`\S*/` + regexp.QuoteMeta(folder))
	for line := range strings.Lines(b.errors + "\n") {
		if cited.MatchString(line) {
			inner.errors += cited.ReplaceAllString(line, ".")
		}
	}
	return inner
}

// carry turns an edit of a module's source into one of the project's.
func (b *failedBuild) carry(edit *draft, module, version string) *draft {
	d := b.draft("Patch %s %s: %s", module, version, edit.Summary).because("No release of this dependency builds for riscv64. " + edit.reason)
	if edit.Refusal != nil {
		refusal := *edit.Refusal
		refusal.Message = module + "@" + version + "/" + refusal.Message
		d.Refusal = &refusal
		return d
	}
	folder := path.Join(modulePatches, module+"@"+version)
	number := len(b.tree.Entries(b.inDir(folder))) + 1
	d.Guess = edit.Guess
	return d.write(b.inDir(fmt.Sprintf("%s/%02d-riscv64.patch", folder, number)), edit.patchText()).
		prepare(fmt.Sprintf(patchModule, shellword.Quote(module), shellword.Quote(version), shellword.Quote(folder), b.goReplace()))
}

// modulePatchStep returns the command with which the recipe patches a module, if it does.
func (b *failedBuild) modulePatchStep(module string) string {
	for _, step := range b.Recipe.Steps {
		if strings.HasPrefix(step.Command, "module="+shellword.Quote(module)+" version=") {
			return step.Command
		}
	}
	return ""
}

// lessonRole is the role of the fixes that say what mended a Go module.
const lessonRole = "go-module"

var lessonTitle = regexp.MustCompile(`^(?:Upgrade (\S+) to (v\S+)$|Patch (\S+) v\S+: )`)

// Lessons returns what a recipe that passed shows of Go modules, for other projects that use them.
func Lessons(name string, recipe protocol.Recipe) (lessons []protocol.Fix) {
	for _, change := range recipe.Patches {
		if change.Origin == protocol.OriginRule && lessonTitle.MatchString(change.Title) {
			lessons = append(lessons, protocol.Fix{
				Version: protocol.Version, Role: lessonRole, Signature: change.Title, Summary: change.Title, Error: change.Error,
				Cause: protocol.CauseGoModule, Origin: protocol.OriginRule, Package: name, BuildSystem: recipe.BuildSystem,
			})
		}
	}
	return lessons
}

// learnedRelease returns the release that mended a module for another project, "none" if none did, or
// nothing. It only says where a search begins, so that no project chooses what another builds with.
func (b *failedBuild) learnedRelease(module string) string {
	if b.Fixes == nil {
		return ""
	}
	lessons, _ := b.Fixes(b.ctx, lessonRole) // the search can do without
	for _, lesson := range slices.Backward(lessons) {
		switch match := lessonTitle.FindStringSubmatch(lesson.Summary); {
		case match == nil:
		case match[1] == module:
			return match[2]
		case match[3] == module:
			return "none"
		}
	}
	return ""
}
