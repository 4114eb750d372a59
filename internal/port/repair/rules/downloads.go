package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

// fetched is a project that the build would download, and the distribution's package of it.
type fetched struct {
	pick
	// config is the name by which find_package knows it.
	config string
}

var (
	fetchContent = regexp.MustCompile(`(?is)\bFetchContent_Declare\s*\(\s*([\w+-]+)\s[^()]*\)`)
	repository   = regexp.MustCompile(`[/:]([\w-]+)/([\w+-]+?)(?:\.git\b|/archive/|/releases/|["\s)])`)
	wrapProvides = regexp.MustCompile(`(?m)^dependency_names\s*=\s*([\w.+-]+)|^([\w.+-]+)\s*=\s*\w+_dep\b`)
)

// googletestSource is built as part of the project, which names targets that its installed form lacks.
const googletestSource = "/usr/src/googletest"

// packagedDownloads prefers the distribution's package to a download, which nothing pins or updates.
func packagedDownloads(b *failedBuild) []*draft {
	found := b.downloads()
	if b.err != nil || len(found) == 0 {
		b.err = b.ctx.Err()
		return nil
	}
	b.Failure = protocol.Failure{Cause: protocol.CauseMissingDep, Message: found[0].File + " would download " + found[0].Name}
	d := b.draft("").because("FetchContent can use an installed package, but only by the name of its configuration file.")
	var packages []string
	for _, f := range found {
		packages = addNew(packages, f.pkg)
		switch {
		case b.system() == buildsys.Meson:
		case f.config == "":
			d.configureWith("-DFETCHCONTENT_SOURCE_DIR_" + strings.ToUpper(f.Name) + "=" + googletestSource)
		default:
			d.configureWith("-DFETCHCONTENT_TRY_FIND_PACKAGE_MODE=ALWAYS").edit(f.File, f.namePackage)
		}
	}
	d.Summary = "Use " + strings.Join(packages, ", ") + " in place of a download"
	return d.install(packages...).only()
}

func (f fetched) namePackage(text string) string {
	return fetchContent.ReplaceAllStringFunc(text, func(call string) string {
		if f.config == f.Name || fetchContent.FindStringSubmatch(call)[1] != f.Name || strings.Contains(call, "FIND_PACKAGE") {
			return call
		}
		return strings.TrimSuffix(call, ")") + " FIND_PACKAGE_ARGS NAMES " + f.config + ")"
	})
}

// downloadPicks lists the packages that CMake can do without, by downloading after all.
func (b *failedBuild) downloadPicks() (picks []pick) {
	for _, f := range b.downloads() {
		if f.config != "" {
			picks = append(picks, f.pick)
		}
	}
	return picks
}

func (b *failedBuild) downloads() (found []fetched) {
	const most = 20
	for _, file := range b.tree.Files() {
		switch {
		case len(found) >= most || b.Supplied:
		case b.system() == buildsys.Meson && path.Ext(file) == ".wrap" && path.Dir(file) == b.inDir("subprojects"):
			found = append(found, b.packagedWrap(file)...)
		case b.system() == buildsys.CMake && tree.IsCMake(file) && !bundledCopy.MatchString(path.Dir(file)):
			for _, call := range fetchContent.FindAllStringSubmatch(cmakeComment.ReplaceAllString(b.tree.Read(file), ""), most) {
				found = append(found, b.packagedContent(file, call[1], call[0])...)
			}
		}
	}
	return found
}

var cmakeComment = regexp.MustCompile(`(?m)^[ \t]*#.*`)

func (b *failedBuild) packagedWrap(file string) []fetched {
	for _, name := range append(captures(wrapProvides, b.tree.Read(file)), strings.TrimSuffix(path.Base(file), ".wrap")) {
		// A wrap that the build files do not ask for as a dependency cannot be replaced by a package.
		if len(b.grep(func(file string) bool { return path.Base(file) == "meson.build" }, "dependency('"+name+"'")) == 0 {
			continue
		}
		for _, p := range first(b.providers(need{buildsys.KindPkgConfig, name}), 1) {
			if !b.installed(p) && b.sizeOf(p.Package) <= maxOptionalBytes {
				return []fetched{{pick: pick{p.Package, protocol.Dependency{Name: name, File: file}}}}
			}
		}
	}
	return nil
}

func (b *failedBuild) packagedContent(file, name, call string) []fetched {
	declared := protocol.Dependency{Name: name, File: file, Optional: true}
	names := []string{name}
	if url := repository.FindStringSubmatch(call); url != nil {
		names = addNew(names, url[2], url[1]+"_"+url[2])
	} else if !strings.Contains(call, "://") {
		return nil
	}
	// A fork or a patched copy is not what the distribution has.
	if strings.Contains(call, "PATCH_COMMAND") {
		return nil
	}
	if slices.Contains(names, "googletest") && b.exists("googletest") {
		return []fetched{{pick: pick{"googletest", declared}}}
	}
	// A package has no source folder for the build to reach into, unless the build seeks the package first.
	seeksFirst := regexp.MustCompile(`(?i:find_package)\s*\(\s*` + regexp.QuoteMeta(name) + `[\s)]`).MatchString(b.tree.Read(file))
	if !seeksFirst && len(b.grep(tree.IsCMake, strings.ToLower(name)+"_SOURCE_DIR")) > 0 {
		return nil
	}
	for _, config := range names {
		for _, p := range first(b.providers(need{buildsys.KindCMake, config}), 1) {
			if b.sizeOf(p.Package) <= maxTotalOptionalBytes {
				return []fetched{{pick{p.Package, declared}, config}}
			}
		}
	}
	return nil
}
