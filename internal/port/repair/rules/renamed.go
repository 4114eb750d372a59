package rules

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

// moduleSuccessors are the pkg-config modules whose new name is not the old one with another version.
var moduleSuccessors = map[string]string{
	"msgpack": "msgpack-c", "libsystemd-daemon": "libsystemd", "libsystemd-journal": "libsystemd", "libsystemd-login": "libsystemd",
	"libsystemd-id128": "libsystemd",
}

var moduleVersion = regexp.MustCompile(`-?\d+(?:\.\d+)*$`)

// renamedModule lets pkg-config find a module that the distribution has under a newer name.
func renamedModule(b *failedBuild) []*draft {
	var drafts []*draft
	for _, name := range first(b.missingModules(), 3) {
		if len(b.providers(need{buildsys.KindPkgConfig, name})) > 0 || !safeName.MatchString(name) {
			continue
		}
		for _, newer := range first(b.newerModules(name), 2) {
			for _, p := range first(b.providers(need{buildsys.KindPkgConfig, newer}), 1) {
				folder := "$SRC/" + shimFolder
				drafts = append(drafts, b.draft("Install %s, and let %s stand for %s", p.Package, newer, name).install(p.Package).guess().
					setEnv("PKG_CONFIG_PATH", folder).prepareFirst(`mkdir -p "`+folder+`" && cp "$(pkg-config --path `+shellword.Quote(newer)+`)" "`+
					folder+`"/`+shellword.Quote(name+".pc")))
			}
		}
	}
	return drafts
}

// missingModules adds those that configure tried in silence, and that its own error names.
func (b *failedBuild) missingModules() (names []string) {
	for _, n := range slices.Concat(b.needsIn(b.Output), b.impliedNeeds()) {
		if n.kind == buildsys.KindPkgConfig {
			names = addNew(names, n.name)
		}
	}
	for _, n := range b.needsIn(b.Log) {
		if n.kind == buildsys.KindPkgConfig && b.Failure.Phase == protocol.PhaseConfigure && strings.Contains(strings.ToLower(b.Failure.Message), libraryKey(n.name)) {
			names = addNew(names, n.name)
		}
	}
	return names
}

// newerModules lists the modules of the same name and another version, the newest first.
func (b *failedBuild) newerModules(name string) (names []string) {
	if successor, ok := moduleSuccessors[name]; ok {
		return []string{successor}
	}
	stem := moduleVersion.ReplaceAllString(name, "")
	for _, file := range slices.Backward(b.search(stem + "*.pc")) {
		if module := strings.TrimSuffix(path.Base(file.Path), ".pc"); moduleVersion.ReplaceAllString(module, "") == stem {
			names = addNew(names, module)
		}
	}
	return names
}

// renamedLibraries are those that Debian renames, with their header, since another library has the name.
var renamedLibraries = map[string]string{"dnet": "dumbnet"}

func renamedLibrary(b *failedBuild) (drafts []*draft) {
	for old, name := range renamedLibraries {
		if !strings.Contains(strings.ToLower(b.errors), old) || len(b.grep(tree.IsC, "<"+old+".h>")) == 0 {
			continue
		}
		for _, p := range first(b.providers(need{buildsys.KindLibrary, name}), 1) {
			drafts = append(drafts, b.draft("Install %s, which is lib%s here", p.Package, old).install(p.Package).guess().
				because("This distribution has the library under another name. The stand-in is used only where the header is absent.").
				standInHeader(old+".h", "#include <"+name+".h>\n").drop("-l"+old).link("-l"+name))
		}
	}
	return drafts
}

// movedHeader is for a header that the distribution keeps outside the folder where its author had it.
func movedHeader(b *failedBuild) []*draft {
	for _, header := range captures(missingHeader, b.Failure.Message) {
		base := path.Base(header)
		if base == header || !fs.ValidPath(header) || b.ships(base) || namesMachine(path.Dir(header)) || len(b.providers(need{buildsys.KindHeader, header})) > 0 {
			continue
		}
		for _, p := range first(b.providers(need{buildsys.KindHeader, base}), 1) {
			if p.offPath || libraryKey(p.Package) != libraryKey(base) {
				continue
			}
			d := b.draft("Install %s, whose %s is %s", p.Package, header, base).install(p.Package).guess().
				because("This distribution keeps the header in another folder. The stand-in is used only where that one is absent.")
			return d.standInHeader(header, "#include <"+base+">\n").only()
		}
	}
	return nil
}

// otherRelease is for a build that refuses the release of a library which it was given, where the distribution has several.
// The error seldom names the library.
func otherRelease(b *failedBuild) (drafts []*draft) {
	for _, pkg := range b.Recipe.Packages {
		key, given := libraryKey(pkg), pick{pkg: pkg}
		if !numberedPackage.MatchString(pkg) || !safeName.MatchString(key) {
			continue
		}
		var others []string
		for _, p := range slices.Concat(b.providers(need{buildsys.KindProgram, key + "-config"}), b.providers(need{buildsys.KindLibrary, key})) {
			if libraryKey(p.Package) == key && numberedPackage.MatchString(p.Package) && !b.installed(p) {
				others = addNew(others, p.Package)
			}
		}
		for _, other := range others {
			drafts = append(drafts, b.draft("Install %s in place of %s", other, pkg).uninstall(given).install(other).guess())
		}
	}
	return first(drafts, 2)
}

var (
	newLua = regexp.MustCompile(`^liblua5\.[2-9]`)
	// oldLuaName matches what Lua 5.2 dropped, and no patch of ours replaces.
	oldLuaName = regexp.MustCompile(`\b(?:LUA_(?:GLOBALS|ENVIRON)INDEX|lua_[gs]etfenv|luaL_(?:register|openlib|reg|getn|typerror))\b`)
)

// isForOldLua reports whether the source needs Lua 5.1. One that asks for Lua's version knows the later ones too.
func (b *failedBuild) isForOldLua() bool {
	return len(b.findCode(oldLuaName)) > 0 && len(b.grep(tree.IsC, "LUA_VERSION_NUM")) == 0
}

var numberedPackage = regexp.MustCompile(`\d-dev$`)
