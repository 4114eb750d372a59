package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/buildsys"
)

var (
	configScriptName = regexp.MustCompile(`\b([A-Za-z][\w+.-]*)-config\b`)
	lacksProgram     = anyOf(`^.*(?:not (?:be )?found|No such file|[Cc]annot find|\.\.\. no$).*$`)
	// scriptModules are the pkg-config modules that are not named as their library's old script was.
	scriptModules = map[string]string{"freetype": "freetype2", "icu": "icu-i18n", "mysql": "mariadb"}
)

// configScript stands in for a script such as freetype-config, which its library has dropped for a pkg-config file.
func configScript(b *failedBuild) []*draft {
	var drafts []*draft
	complaints := b.Failure.Message + "\n" + strings.Join(lacksProgram.FindAllString(b.Output, 500), "\n")
	for _, name := range first(captures(configScriptName, complaints), 4) {
		script := name + "-config"
		if name == "pkg" || len(b.providers(need{buildsys.KindProgram, script})) > 0 {
			continue
		}
		modules := []string{scriptModules[name], name, "lib" + name}
		at := slices.IndexFunc(modules, func(module string) bool { return len(b.providers(need{buildsys.KindPkgConfig, module})) > 0 })
		if at < 0 {
			continue
		}
		pkg, file := b.providers(need{buildsys.KindPkgConfig, modules[at]})[0].Package, path.Join(shimFolder, script)
		drafts = append(drafts, b.draft("Install %s, and let pkg-config answer for %s", pkg, script).install(pkg).guess().
			because("The library no longer comes with "+script+".").write(file, configScriptFor(modules[at])).
			prepareFirst(`install -Dt /usr/local/bin "$SRC/`+file+`"`))
	}
	return drafts
}

func configScriptFor(module string) string {
	text, _ := shims.ReadFile("shims/library-config") // embedded
	return strings.ReplaceAll(string(text), "@MODULE@", module)
}
