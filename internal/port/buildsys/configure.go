package buildsys

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// Configure is a hand-written configure script, followed by make.
var Configure = &System{
	Name:                "configure",
	Sources:             cSources,
	Files:               []string{"*.in"},
	Detect:              hasOwnConfigure,
	Plan:                func(f Folder) []protocol.Recipe { return onePlan(configureSteps(invocation(f, "configure"))...) },
	Tests:               makeTests,
	Declared:            readMakefile,
	Options:             configureOptions,
	Scaffolding:         func(name string) bool { return strings.Contains(name, "/config.tests/") },
	ConfigureScript:     true,
	HandWrittenMakefile: true,
}

var configureFiles = []string{"configure", "configure.ac", "configure.in"}

func hasOwnConfigure(f Folder) bool {
	script := f.Read("configure")
	return script != "" && !strings.Contains(strings.ToLower(script[:min(len(script), 4096)]), "autoconf")
}

func configureSteps(configure string) []protocol.Step {
	return []protocol.Step{
		step(protocol.PhaseConfigure, configure),
		step(protocol.PhaseBuild, `make -j "$JOBS"`),
		step(protocol.PhaseInstall, `make install DESTDIR="$STAGE"`),
	}
}

// invocation runs a script even when its archive lost the executable bit.
func invocation(f Folder, name string) string {
	if info := f.Tree.Stat(path.Join(f.Dir, name)); info != nil && info.Mode()&0o100 == 0 {
		return "chmod +x " + name + " && ./" + name
	}
	return "./" + name
}

var (
	configureFlag = regexp.MustCompile(`--(enable|disable|with|without)-([a-z0-9][\w.-]*\w)|AC_ARG_(ENABLE|WITH)\(\[?([\w-]+)`)
	// configureOffer is an option's line of help. By custom it shows the form that is not the default.
	configureOffer = regexp.MustCompile(`(?m)(?:^|HELP_STRING\()[ \[]*(--(?:enable|with)-[\w.-]+)(?:\]?,\s*\[?|\s\s+)(\w.*(?:\n {20,}.*)*)`)
	onByDefault    = regexp.MustCompile(`(?i)default\W+(?:is\W+)?(?:yes|on|enabled|auto|check)|(?:on|enabled) by default`)
)

func configureOptions(file File, dir string) (found []Option) {
	if file.Path != path.Join(dir, file.base()) || !slices.Contains(configureFiles, file.base()) {
		return nil
	}
	offers := map[string]string{}
	for _, m := range configureOffer.FindAllStringSubmatch(file.text(), -1) {
		if !onByDefault.MatchString(m[2]) {
			offers[m[1]] = m[2]
		}
	}
	for _, m := range configureFlag.FindAllStringSubmatch(file.text(), -1) {
		name, on, off := m[2]+m[4], "--enable-", "--disable-"
		if strings.HasPrefix(strings.ToLower(m[1]+m[3]), "with") {
			on, off = "--with-", "--without-"
		}
		found = append(found, Option{Name: name, On: on + name, Off: off + name, Offer: offers[on+name]})
	}
	return found
}
