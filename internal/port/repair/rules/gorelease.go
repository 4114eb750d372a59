package rules

import (
	"go/version"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// goReleasesSetting names a folder of Go's riscv64 archives, for a release that the module proxy lacks.
const goReleasesSetting = "PORTYARD_GO_RELEASES"

var (
	neededGo      = regexp.MustCompile(`requires go >= (1\.\d+(?:\.\d+|rc\d+)?)`)
	toolchainLine = regexp.MustCompile(`(?m)^toolchain go(1\.\d+(?:\.\d+|rc\d+))\s*(?://.*)?$`)
	goLine        = regexp.MustCompile(`(?m)^go (1\.\d+(?:\.\d+|rc\d+)?)\s*(?://.*)?$`)
)

// goToolchain chooses the release that Go itself would switch to. GOTOOLCHAIN says the same to a board.
func goToolchain(b *failedBuild) []*draft {
	wanted := captures(neededGo, b.errors)
	if len(wanted) == 0 {
		return nil
	}
	files := b.tree.Read(b.inDir("go.mod")) + "\n" + b.tree.Read(b.inDir("go.work"))
	wanted = append(wanted, captures(goLine, files)...)
	// The toolchain line is only a wish, so the release that is needed serves if that one cannot be had.
	releases := addNew([]string{newestGo(slices.Concat(wanted, captures(toolchainLine, files)))}, newestGo(wanted))
	for _, release := range releases {
		d := b.draft("Build with %s", release).setEnv("GOTOOLCHAIN", release)
		if scratch, ok := b.try(d.Recipe, "go version"); ok && strings.Contains(scratch.Output, "go version "+release+" ") {
			return d.only()
		}
	}
	if mirror, release := os.Getenv(goReleasesSetting), newestGo(wanted); mirror != "" && b.err == nil {
		return b.fetchToolchain(release, mirror+"/"+release+".linux-riscv64.tar.gz", `mv "$download"/go "$prefix"`)
	}
	return nil
}

// newestGo returns the name of the first release that has all of the versions.
func newestGo(versions []string) string {
	release := "go" + slices.MaxFunc(versions, func(a, b string) int { return version.Compare("go"+a, "go"+b) })
	if version.Lang(release) == release {
		return release + ".0"
	}
	return release
}

var (
	runningGo    = regexp.MustCompile(`go\.mod requires go >= \S+ \(running go (1\.\d+)`)
	goDirectives = regexp.MustCompile(`(?m)^go 1\.\S+\n(?:\s*toolchain \S+\n)?`)
)

// goDirective lowers the Go version in go.mod, when that release cannot be fetched.
func goDirective(b *failedBuild) []*draft {
	for _, running := range captures(runningGo, b.errors) {
		return b.draft("Allow Go %s", running).guess().
			because("The Go that go.mod asks for could not be fetched. This is for this build only, not for upstream.").
			concede("built with Go %s, older than go.mod asks for: later fixes are missing, security fixes too, "+
				"and the language and library behave as in that release", running).
			edit(path.Clean(b.inDir("go.mod")), func(text string) string { return goDirectives.ReplaceAllString(text, "go "+running+".0\n") }).only()
	}
	return nil
}
