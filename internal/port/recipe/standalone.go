package recipe

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

// standaloneHead expects $name, and a function fetch that puts the pinned source at its argument.
const standaloneHead = `
case $(uname -m) in riscv64) ;; *) echo "Run this on a riscv64 machine." >&2; exit 1 ;; esac
mkdir -p "${WORK:=$name-build}"
WORK=$(cd "$WORK" && pwd)
export SRC="$WORK/$name" STAGE="$WORK/stage" LC_ALL=C
WRAPPERS="$WORK/wrappers"
if [ -e "$SRC" ]; then echo "$SRC exists: remove it, or set WORK to another folder." >&2; exit 1; fi
mkdir -p "$STAGE"

as_root() { if [ "$(id -u)" = 0 ]; then sh -ec "$1"; else sudo sh -ec "$1"; fi; }

unpack() {
  if [ -n "$sha256" ]; then echo "$sha256  $1" | sha256sum -c - >/dev/null; fi
  top=$(mktemp -d "$WORK/unpack.XXXXXX")
  case $(head -c 2 "$1") in PK) unzip -q "$1" -d "$top" ;; *) tar -xof "$1" -C "$top" ;; esac
  only=$top/$(ls -A "$top")
  if [ -d "$only" ]; then mv "$only" "$SRC"; rmdir "$top"; else mv "$top" "$SRC"; fi
}
`

const standaloneSource = `
if [ $# = 0 ]; then fetch
elif [ -d "$1" ]; then cp -pRP "$1/." "$SRC"
else unpack "$1"
fi
cd "$SRC"
`

// Standalone returns a script that repeats a port on a plain riscv64 machine, without Portyard.
func Standalone(result protocol.Result) string {
	if result.Recipe == nil {
		return ""
	}
	recipe, source := *result.Recipe, result.Source
	var script strings.Builder
	fmt.Fprintf(&script, `#!/bin/sh
# Builds %s for riscv64 on %s.
# Usage: build.sh [SOURCE]    SOURCE is a folder or an archive; without it, the pinned source is fetched.
# WORK names the folder to build in, and SKIP_PACKAGES=1 leaves the system's packages alone.
set -e
name=%s
`, oneLine(result.Name), oneLine(string(result.Platform)), shellword.Quote(result.Name))
	checksum := ""
	if source.Kind == protocol.SourceArchive || source.Kind == protocol.SourceDebian {
		checksum = strings.TrimPrefix(source.Revision, "sha256:")
	}
	fmt.Fprintf(&script, "sha256=%s\n%s\nfetch() {\n%s}\n", shellword.Quote(checksum), standaloneHead, fetchCommands(source))

	if profile, err := platform.Lookup(string(result.Platform)); err == nil {
		packages := append(append(profile.BasePackages(), profile.ToolchainPackages(recipe.Toolchains)...), recipe.Packages...)
		fmt.Fprintf(&script, "\n[ -n \"${SKIP_PACKAGES:-}\" ] || as_root %s\n", shellword.Quote(profile.InstallCommand(packages)))
	}
	for _, supplied := range result.Supplied {
		fmt.Fprintf(&script, "echo %s >&2\n", shellword.Quote(fmt.Sprintf(
			"This needs %s at %.12s, with its development files: install what `portyard publish` made of it.", oneLine(supplied.Name), oneLine(supplied.Revision))))
	}
	script.WriteString(standaloneSource)
	for _, patch := range recipe.Patches {
		fmt.Fprintf(&script, "\n# %s\n%s", oneLine(patch.Title), hereDocument("patch -p1 -N --binary --no-backup-if-mismatch", patch.Diff))
	}

	fmt.Fprintf(&script, "\nexport SOURCE_DATE_EPOCH=%d JOBS=%s\n%s", result.SourceEpoch, jobsExpression(recipe), Environment(recipe))
	fmt.Fprintf(&script, "cd %s\n", shellword.Quote("./"+recipe.Dir))
	for _, step := range recipe.Steps {
		fmt.Fprintf(&script, "\necho '==> '%s\nsh -ec %s", shellword.Quote(string(step.Phase)), shellword.Quote(step.Command))
		if step.Phase == protocol.PhaseInstall {
			script.WriteString(` || echo "warning: the install step failed" >&2`)
		}
		script.WriteString("\n")
	}
	script.WriteString("\necho \"Built in $SRC, and staged in $STAGE\"\n")
	return script.String()
}

func fetchCommands(source protocol.Source) string {
	url := shellword.Quote(source.URL)
	switch {
	case source.Kind == protocol.SourceGit:
		return fmt.Sprintf("  git clone -q -- %s \"$SRC\"\n  git -C \"$SRC\" checkout -q --detach %s\n"+
			"  git -C \"$SRC\" submodule update -q --init --recursive\n",
			url, shellword.Quote(source.Revision))
	case source.Kind == protocol.SourceFolder:
		return fmt.Sprintf("  cp -pRP -- %s/. \"$SRC\"\n", url)
	case source.Kind == protocol.SourceDebian:
		suite, name, _ := strings.Cut(strings.TrimPrefix(source.URL, "debian:"), "/")
		return fmt.Sprintf(fetchFromDebian, shellword.Quote(suite), shellword.Quote(name), shellword.Quote(cmp.Or(source.Filename, "missing")))
	case strings.Contains(source.URL, "://"):
		return fmt.Sprintf("  curl -fL -o \"$WORK/archive\" --url %s\n  unpack \"$WORK/archive\"\n", url)
	default:
		return fmt.Sprintf("  unpack %s\n", url)
	}
}

// fetchFromDebian asks the machine's own mirror, through a private apt state, for the tarball alone.
const fetchFromDebian = `  suite=%s package=%s tarball=%s apt=$WORK/apt
  mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -v security | head -n 1)}
  [ -n "$mirror" ] || { echo "Pass $tarball as the argument, or set DEBIAN_MIRROR." >&2; exit 1; }
  mkdir -p "$apt/lists/partial" "$apt/archives/partial"
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" > "$apt/sources.list"
  set -- -qq -o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts=/dev/null -o Dir::State::Lists="$apt/lists" -o Dir::Cache="$apt"
  apt-get "$@" update
  url=$(apt-get "$@" source --only-source --print-uris "$package" | grep -F " $tarball " | cut -d "'" -f 2)
  [ -n "$url" ] || { echo "$suite no longer has $tarball: pass it as the argument." >&2; exit 1; }
  curl -fL -o "$WORK/archive" --url "$url"
  unpack "$WORK/archive"
`

// hereDocument feeds text to a command, with an end mark that the text does not hold.
func hereDocument(command, text string) string {
	mark := "END_OF_PATCH"
	for strings.Contains(text, mark) {
		mark += "_"
	}
	return command + " <<'" + mark + "'\n" + strings.TrimSuffix(text, "\n") + "\n" + mark + "\n"
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
