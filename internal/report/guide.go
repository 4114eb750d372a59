package report

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

// guideMark ends every guide, which tells it from one that Atesor wrote.
const guideMark = "<!-- Rendered by Portyard from the recipe that ran. -->"

const maxListed = 20

// Guide returns the porting guide. Whatever its form, its commands are the recipe's.
func Guide(port Port) []byte {
	var guide page
	guide.para("# RISC-V Porting Recipe: %s", text(port.Job.Name))
	writeModelNotice(&guide, port)
	switch {
	case port.Result.Prose != nil:
		writeProseGuide(&guide, port)
	case port.Job.Cached:
		writeCachedGuide(&guide, port)
	default:
		writePlainGuide(&guide, port)
	}
	guide.para(guideMark)
	return guide.bytes()
}

func writeProseGuide(guide *page, port Port) {
	prose, verification := port.Result.Prose, port.verification()
	guide.para("## Executive Summary")
	guide.para("%s", field("Status", statusText(port)))
	guide.para("A language model wrote the summary, the notes and the known issues. The status and the commands are from the build.")
	writeProse(guide, prose.Summary)
	guide.para("## Prerequisites")
	writePrerequisites(guide, port)
	guide.para("## Build Instructions")
	writeSteps(guide, port)
	if prose.ArchitectureNotes != "" {
		guide.para("## Architecture Notes")
		writeProse(guide, prose.ArchitectureNotes)
	}
	guide.para("## Verification")
	guide.para("%s", verdictLine(port))
	if len(verification.RISCV64) > 0 {
		guide.para("From the source root, each of these must name RISC-V as its machine:")
		guide.block("bash", strings.Join(each(first(verification.RISCV64, 5), func(artifact protocol.Artifact) string {
			return "readelf -h " + shellword.Quote(pathFromSource(artifact.Path)) + " | grep Machine"
		}), "\n"))
	}
	guide.para("%s", testsLine(port))
	guide.para("## Known Issues & Recommendations")
	writeProse(guide, prose.KnownIssues)
	guide.bullets(recommendations(port)...)
}

// writeProse keeps a model's paragraphs from adding headings, links or commands.
func writeProse(guide *page, prose string) {
	for paragraph := range strings.SplitSeq(prose, "\n\n") {
		if line := text(strings.ReplaceAll(paragraph, "`", "")); line != "" {
			guide.para("%s", line)
		}
	}
}

func writePlainGuide(guide *page, port Port) {
	verification := port.verification()
	guide.para("The build commands succeeded. Artifact verification: %s.", text(verification.Status))
	guide.para("### prerequisites")
	writePrerequisites(guide, port)
	writeSteps(guide, port)
	if len(verification.RISCV64) > 0 {
		guide.para("### Build Artifacts Generated")
		writeArtifacts(guide, port, verification.RISCV64, verification.Counts.RISCV64)
	}
	writeConcessions(guide, port)
	guide.para("%s", verdictLine(port))
	guide.para("%s", testsLine(port))
}

func writeCachedGuide(guide *page, port Port) {
	recipe, verification := port.recipe(), port.verification()
	guide.bullets(
		field("Repository", code(port.url())),
		field("Build system", text(recipe.BuildSystem)),
		field("Architecture", "riscv64"),
		field("Sandbox", text(SandboxKey(port.Job.Platform, port.Job.Target))),
		field("Last built", port.local(port.Result.StartedAt).Format(time.RFC3339)))
	guide.para("> This recipe comes from the cache. `--force` builds the package again and writes a full guide.")
	guide.para("## Dependencies")
	writePrerequisites(guide, port)
	guide.para("## Build Steps")
	writeSteps(guide, port)
	if len(recipe.Patches) > 0 {
		guide.para("## Patches / Fixes Applied")
		guide.bullets(each(recipe.Patches, func(patch protocol.Patch) string {
			return fmt.Sprintf("%s (%s)", text(patch.Title), text(string(patch.Origin)))
		})...)
	}
	if len(verification.RISCV64) > 0 {
		guide.para("## Build Artifacts")
		writeArtifacts(guide, port, verification.RISCV64, verification.Counts.RISCV64)
	}
	writeConcessions(guide, port)
}

func writePrerequisites(guide *page, port Port) {
	source := port.Result.Source
	guide.para("Work on a riscv64 machine that runs %s, at the root of %s (%s %s). `build.sh` does all that follows.",
		text(string(port.Job.Platform)), code(port.url()),
		text(evidence.Join(source.Filename, RevisionKind(source))), code(source.Revision))
	if supplied := port.Result.Supplied; len(supplied) > 0 {
		guide.para("First install these entries, with their development files, from what `portyard publish` makes of the run: %s.",
			text(strings.Join(each(supplied, func(s protocol.Supplied) string { return s.Name }), ", ")))
	}
	if profile, err := platform.Lookup(string(port.Job.Platform)); err == nil {
		if packages := append(profile.ToolchainPackages(port.recipe().Toolchains), port.recipe().Packages...); len(packages) > 0 {
			guide.block("bash", profile.InstallCommand(packages))
		}
	}
}

func writeSteps(guide *page, port Port) {
	plan := port.recipe()
	if len(plan.Patches) > 0 {
		guide.para("### patch")
	}
	for _, patch := range plan.Patches {
		end := "END_OF_PATCH"
		for strings.Contains(patch.Diff, end) {
			end += "_"
		}
		if patch.Origin == protocol.OriginLLM {
			guide.para("%s", strings.TrimSpace(text(patch.Title)+", written by a language model. "+text(patch.Reason)))
		} else {
			guide.para("%s", text(patch.Title))
		}
		command, diff := "patch -p1 <<'"+end+"'", strings.TrimSuffix(patch.Diff, "\n")
		if plain.Text(diff) != diff {
			// Carriage returns and the like survive neither Markdown nor pasting.
			command, diff = "base64 -d <<'"+end+"' | patch -p1 --binary", base64Lines(diff+"\n")
		}
		guide.block("bash", command+"\n"+diff+"\n"+end)
	}
	title := ""
	for index, block := range recipe.Commands(plan) {
		if block.Title != title {
			title = block.Title
			guide.para("### %s", text(title))
		}
		// Each step starts in the same folder and environment, as it did in the sandbox.
		if index > 0 && changesShell(block.Script) {
			block.Script = "(\n" + block.Script + "\n)"
		}
		guide.block("bash", block.Script)
	}
}

func base64Lines(content string) string {
	chunks := slices.Collect(slices.Chunk([]byte(content), 57))
	return strings.Join(each(chunks, base64.StdEncoding.EncodeToString), "\n")
}

func changesShell(script string) bool {
	words := strings.Fields(strings.NewReplacer(";", " ", "&", " ").Replace(script))
	builtins := []string{"cd", "export", "unset", "exit", "exec", "set", "source"}
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(builtins, word) })
}

func writeConcessions(guide *page, port Port) {
	if concessions := port.recipe().Concessions; len(concessions) > 0 {
		guide.para("**Concessions:** %s", strings.Join(each(concessions, text), "; "))
	}
}

func writeArtifacts(out *page, port Port, artifacts []protocol.Artifact, total int) {
	items := each(first(artifacts, maxListed), func(artifact protocol.Artifact) string {
		return fmt.Sprintf("%s (%s, %s, %d bytes)", code(port.SandboxPath(artifact.Path)), text(artifact.Type), text(artifact.Arch), artifact.Size)
	})
	if more := max(total, len(artifacts)) - len(items); more > 0 {
		items = append(items, fmt.Sprintf("and %d more", more))
	}
	out.bullets(items...)
}

func verdictLine(port Port) string {
	verification := port.verification()
	return fmt.Sprintf("**Artifact verification:** %s (%s)", text(verification.Status), text(verification.Reason))
}

func testsLine(port Port) string {
	tests := port.tests()
	detail := cmp.Or(text(tests.Reason), code(tests.Command))
	return fmt.Sprintf("**Package tests (not gating):** %s (%s)", text(tests.Status), detail)
}

func (p Port) sourceRoot() string { return path.Join("/workspace", recipe.SourceDir(p.Job.Name)) }

// SandboxPath turns a path in the outputs into the one that the build saw.
func (p Port) SandboxPath(stored string) string {
	switch top, rest, _ := strings.Cut(stored, "/"); top {
	case protocol.OutputsTree:
		return path.Join(p.sourceRoot(), rest)
	case protocol.OutputsSystem:
		return "/" + rest
	default:
		return path.Join("/workspace", stored)
	}
}

// pathFromSource turns a path in the outputs into the one that the guide's reader sees.
func pathFromSource(stored string) string {
	switch top, rest, _ := strings.Cut(stored, "/"); top {
	case protocol.OutputsTree:
		return "./" + rest
	case protocol.OutputsSystem:
		return "/" + rest
	default:
		return "../" + stored
	}
}

// RecipeFile returns what recipe.json holds.
func RecipeFile(port Port) protocol.RecipeFile {
	result := port.Result
	return protocol.RecipeFile{
		Version: protocol.Version, Name: result.Name, Source: result.Source, Platform: port.Job.Platform, Target: port.Job.Target,
		Status: result.Status, Environment: result.Environment, SourceEpoch: result.SourceEpoch,
		Expect: port.Spec.Package.Expect, ISA: port.Spec.Options.ISA, Image: port.Spec.Options.Image, Recipe: port.recipe(),
		Depends: port.Spec.Package.Depends, Run: port.Spec.Package.DependsFrom(port.Job.Run),
	}
}
