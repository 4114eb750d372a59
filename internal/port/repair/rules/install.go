package rules

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/protocol"
)

var (
	missingFolder = anyOf(`^\S*(?:install|cp|mv|ln): (?:cannot create regular file|target|failed to create [\w ]+|cannot move \S+ to) '(?:/workspace/stage)?/+([\w./+-]+)'`+
		`(?:: No such file|: Not a directory| is not a directory)`, `cannot create /workspace/stage/+([\w./+-]+): Directory nonexistent`,
		`cannot access '(?:/workspace/stage)?/+([\w./+-]+)': Not a directory`)
	installPrefix = regexp.MustCompile(`^usr(?:/local)?`)
	// usualFolders are made too: copying to one that is absent would make a file of its name.
	usualFolders = strings.Fields("bin sbin games lib include man/man1 man/man5 man/man6 man/man8 share/man/man1 share/man/man5 share/man/man6 share/man/man8")
)

// installFolders is for an install step that expects the folders of a running system.
func installFolders(b *failedBuild) []*draft {
	files := captures(missingFolder, b.Output)
	at := slices.IndexFunc(b.Recipe.Steps, func(step protocol.Step) bool { return step.Phase == protocol.PhaseInstall })
	if len(files) == 0 || at < 0 || strings.Contains(files[0], "..") {
		return nil
	}
	folders := []string{path.Dir(files[0])}
	for _, folder := range usualFolders {
		folders = addNew(folders, path.Join(installPrefix.FindString(files[0]), folder))
	}
	b.Failure = protocol.Failure{Cause: protocol.CauseBuild, Message: "the install step does not make the folder of /" + files[0]}
	d := b.draft("Make the folders that the install step expects")
	if !strings.Contains(b.Output, "'/workspace/stage/") && !strings.Contains(b.Output, "create /workspace/stage/") {
		// The step ignores DESTDIR.
		d.Recipe.Steps = slices.Insert(d.Recipe.Steps, at, protocol.Step{Phase: protocol.PhaseInstall, Command: "cd / && mkdir -p -- " + shellword.Join(folders...)})
		return d.only()
	}
	inStage := func(command string) protocol.Step {
		return protocol.Step{Phase: protocol.PhaseInstall, Command: `mkdir -p "$STAGE" && cd "$STAGE" && ` + command + " -- " + shellword.Join(folders...)}
	}
	d.Recipe.Steps = append(slices.Insert(d.Recipe.Steps, at, inStage("mkdir -p")), inStage("rmdir -p --ignore-fail-on-non-empty"))
	return d.only()
}

var unwritableOutput = regexp.MustCompile(`cannot open output file ([\w./+-]+)/[\w.+-]+: No such file`)

// outputFolder is for a makefile that links into a folder which its author had, such as ~/bin, or which git did not keep.
var outputFolder = onError(unwritableOutput, func(b *failedBuild) *draft {
	folder := captures(unwritableOutput, b.errors)[0]
	if below, inSource := b.belowRoot(folder); inSource {
		folder = below
	} else if !path.IsAbs(folder) {
		folder = path.Join(cmp.Or(b.failedSourceFolder(), b.Recipe.Dir), folder)
	}
	return b.draft("Make the folder %s, which the build links into", folder).guess().generate(`cd "$SRC" && mkdir -p -- ` + shellword.Quote(folder))
})
