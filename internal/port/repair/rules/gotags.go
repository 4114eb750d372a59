package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/goproject"
	"github.com/portyard/portyard/protocol"
)

var (
	lacksAssembly = anyOf(`missing function body`, `relocation target .* not defined`, `\.go:\d+.*undefined`)
	tagsFlag      = regexp.MustCompile(`-tags=([\w.,]*)`)
)

// goPortableTag asks for the pure Go code that a package keeps behind a tag.
func goPortableTag(b *failedBuild) []*draft {
	if b.system() != buildsys.Go {
		return nil
	}
	if strings.Contains(b.errors, "invalid reference to") && !strings.Contains(b.Recipe.Env["GOFLAGS"], "-checklinkname") {
		// A flag in a command takes the place of the one in GOFLAGS.
		d := b.draft("Allow references to Go's internals, as before Go 1.23").addToEnv("GOFLAGS", "-ldflags=-checklinkname=0").
			replaceInSteps(` -ldflags="`, ` -ldflags="-checklinkname=0 `)
		d.Portable = true
		return d.only()
	}
	if !b.hasError(lacksAssembly) {
		return nil
	}
	d := b.draft("Build with the tags purego and noasm").guess()
	if !tagsFlag.MatchString(d.Recipe.Env["GOFLAGS"]) {
		d.addToEnv("GOFLAGS", "-tags=")
	}
	d.Blind = true
	return d.changeTags(func(tags []string) []string { return addNew(tags, "purego", "noasm") }).only()
}

// goUpstreamTags is the last resort for a build that fails with the tags of upstream's own build.
func goUpstreamTags(b *failedBuild) []*draft {
	if b.system() != buildsys.Go || b.Failure.Phase != protocol.PhaseBuild {
		return nil
	}
	var upstream, dropped []string
	for _, build := range goproject.Builds(b.tree, path.Clean(b.Recipe.Dir)) {
		upstream = addNew(upstream, build.Tags...)
	}
	d := b.draft("Build without upstream's tags").guess().changeTags(func(tags []string) (kept []string) {
		for _, tag := range tags {
			if slices.Contains(upstream, tag) {
				dropped = addNew(dropped, tag)
			} else {
				kept = append(kept, tag)
			}
		}
		return kept
	})
	if len(dropped) == 0 {
		return nil
	}
	d.Blind = true
	return d.concede("built without upstream's build tags %s, and so without what they turn on", strings.Join(dropped, ", ")).only()
}

// changeTags edits each list of build tags in GOFLAGS and in the steps.
func (d *draft) changeTags(change func(tags []string) []string) *draft {
	edit := func(text string) string {
		return tagsFlag.ReplaceAllStringFunc(text, func(flag string) string {
			tags := strings.Fields(strings.ReplaceAll(strings.TrimPrefix(flag, "-tags="), ",", " "))
			return "-tags=" + strings.Join(change(tags), ",")
		})
	}
	if flags, set := d.Recipe.Env["GOFLAGS"]; set {
		d.setEnv("GOFLAGS", edit(flags))
	}
	for i, step := range d.Recipe.Steps {
		d.Recipe.Steps[i].Command = edit(step.Command)
	}
	return d
}
