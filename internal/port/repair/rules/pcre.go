package rules

import (
	"path"
	"regexp"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
)

var oldPCRE = regexp.MustCompile(`(?i)\b(?:lib|l)?pcre(?:\b|_)`)

// oldPCREInterface gives a program PCRE2 under the names of PCRE, which distributions have dropped.
func oldPCREInterface(b *failedBuild) []*draft {
	if !oldPCRE.MatchString(b.errors+b.Failure.Excerpt) || len(b.grep(tree.IsC, "pcre_compile")) == 0 ||
		len(b.providers(need{buildsys.KindPkgConfig, "libpcre"})) > 0 {
		return nil
	}
	successors := b.providers(need{buildsys.KindPkgConfig, "libpcre2-8"})
	if len(successors) == 0 {
		return nil
	}
	folder := path.Join(shimFolder, "pcre")
	d := b.draft("Let PCRE2 stand in for PCRE").install(successors[0].Package).guess().because("PCRE is no longer maintained, nor packaged.").
		concede("regular expressions are read by PCRE2, which refuses a few that PCRE took").
		write(path.Join(folder, "pcre-config"), configScriptFor("libpcre")).prepareFirst(`sh "$SRC/` + folder + `/install.sh"`)
	for _, name := range []string{"pcre.h", "pcre.c.txt", "install.sh"} {
		text, _ := shims.ReadFile("shims/pcre/" + name) // embedded
		d.write(path.Join(folder, name), string(text))
	}
	return d.only()
}
