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

// maxDocsToolBytes is the size of a tool that is still installed for documents which have no switch.
// It admits those that make manual pages, and not TeX, Doxygen or pandoc.
const maxDocsToolBytes = 60 << 20

var (
	docsFeature = regexp.MustCompile(`(?i)(?:^|[_-])(?:docs?|documentation|doxygen|man|man-?_?pages?|manual|html|sphinx)(?:$|[_-])`)
	docsProgram = regexp.MustCompile(`(?i)\b(?:(?:pdf|xe|lua|db)?latex|pdftex|texi2\w+|makeinfo|doxygen|sphinx(?:-build)?|pandoc|a2x|asciidoc(?:tor)?|` +
		`xmlto|xsltproc|docbook2\w+|db2\w+|rst2\w+|ronn|scdoc|help2man|fig2dev|dvips|ps2pdf|inkscape|fop|gtkdoc-\w+)\b`)
	docsPlace     = regexp.MustCompile(`(?i)docbook|\bdocs?/|\bman/`)
	document      = regexp.MustCompile(`(?i)\.(?:pdf|ps|dvi|html?|info|_?man|[1-9])(?:\.gz)?$|^(?:docs?|man|manpages?|manual|html|pdf|info|doxygen)$`)
	sampleFeature = regexp.MustCompile(`(?i)example|sample|demo|bench`)
	sideFolder    = regexp.MustCompile(`(?i)^(?:docs?|man|html|info|examples?|samples?|demos?|bench\w*)$`)
	failedInfo    = regexp.MustCompile(`\*\*\* \[\S+ \S+\.info\] Error`)
	failedTarget  = regexp.MustCompile(`(?m)^g?make: \*\*\* \[(\S+):\d+: ([\w./+-]+)\] Error`)
)

// docsTools turns documentation off rather than install the tool that it lacks.
func docsTools(b *failedBuild) []*draft {
	tool := strings.ToLower(docsProgram.FindString(b.Failure.Message))
	if tool == "" && docsPlace.MatchString(b.failedSourceFolder()+"/") {
		// Whatever a folder of documents lacks is a tool for them.
		for _, n := range b.needsIn(b.Failure.Message) {
			if n.kind == buildsys.KindProgram {
				tool = n.name
			}
		}
	}
	if tool == "" || !complaint.MatchString(b.Failure.Message) && b.Failure.Cause != protocol.CauseMissingTool {
		return nil
	}
	found := b.providers(need{buildsys.KindProgram, tool})
	if slices.ContainsFunc(found, b.installed) {
		return nil
	}
	args := b.turnOff(docsFeature)
	drafts := b.draft("Turn the documentation off, rather than install %s", tool).with(args...).guess().
		concede("the documentation is not built (%s), since it needs %s", strings.Join(args, " "), tool).only()
	// TeX's programs are small, and of no use without the rest of it.
	if len(found) == 0 || strings.HasPrefix(found[0].Package, "texlive") || b.sizeOf(found[0].Package) > maxDocsToolBytes {
		drafts = slices.Concat(drafts, b.leaveOutFolder(), b.leaveOutDocument())
	}
	return drafts
}

// skipDocs gives up documentation or examples that do not build.
func skipDocs(b *failedBuild) []*draft {
	var drafts []*draft
	if docsProgram.MatchString(b.Failure.Message) || docsPlace.MatchString(b.Failure.Message) {
		drafts = append(drafts, b.draft("Build without the documentation").with(b.turnOff(docsFeature)...).guess())
	}
	if place, _, _ := strings.Cut(b.Failure.Message, ": "); sampleFeature.MatchString(place) {
		drafts = append(drafts, b.draft("Build without the examples").with(b.turnOff(sampleFeature)...).guess())
	}
	if b.system() == buildsys.Autotools && b.hasError(failedInfo) && !crashed.MatchString(b.Failure.Excerpt) {
		drafts = append(drafts, b.draft("Build without the info manual").makeWith("MAKEINFO=true").concede("the info manual is not built").guess())
	}
	return slices.Concat(drafts, b.leaveOutFolder(), b.leaveOutDocument(), b.leaveOutAbsentDocument())
}

var absentInput = regexp.MustCompile(`^g?make(?:\[[12]\])?: \*\*\* No rule to make target '([\w/][\w./+-]*)', needed by '(\w[\w./+-]*)'`)

// leaveOutAbsentDocument is for a makefile that names a document, or its source, which is not there.
func (b *failedBuild) leaveOutAbsentDocument() []*draft {
	absent := absentInput.FindStringSubmatch(b.Failure.Message)
	if absent == nil || b.system().Generator {
		return nil
	}
	if dir := b.failedIn(); dir != "" && !strings.HasSuffix(dir, path.Join("/repos", b.Name, b.Recipe.Dir)) {
		return nil
	}
	target := absent[1]
	if isDocument(absent[2]) {
		target = absent[2]
	}
	if !isDocument(target) {
		return nil
	}
	return b.withoutDocument(target).concede("%s is not built, since the source lacks %s", target, absent[1]).only()
}

// isDocument knows that a shared library's name can end like a manual page's.
func isDocument(name string) bool {
	return document.MatchString(name) && !strings.Contains(name, ".so.")
}

const sideReason = "It does not build, and the programs and libraries do not need it."

// leaveOutFolder takes the folder in which make failed out of automake's SUBDIRS.
func (b *failedBuild) leaveOutFolder() (drafts []*draft) {
	for folder := b.failedSourceFolder(); folder != "" && folder != "."; folder = path.Dir(folder) {
		if !sideFolder.MatchString(path.Base(folder)) {
			continue
		}
		makefile := path.Join(path.Dir(folder), "Makefile.in")
		if !b.tree.Has(makefile) || slices.ContainsFunc(b.Recipe.Steps, isAutoreconf) {
			makefile = path.Join(path.Dir(folder), "Makefile.am")
		}
		listed := regexp.MustCompile(`(?m)^(SUBDIRS\s*\+?=(?:.*\\\n)*?.*?)[ \t]` + regexp.QuoteMeta(path.Base(folder)) + `(\s)`)
		drafts = append(drafts, b.draft("Leave %s out of the build", folder).because(sideReason).
			concede("%s is not built", folder).edit(makefile, func(text string) string { return listed.ReplaceAllString(text, "$1$2") }))
	}
	return drafts
}

var (
	makeVariable = regexp.MustCompile(`(?m)^(\w+)[ \t]*[:+?]?=[ \t]*((?:.*\\\n)*.*)`)
	crashed      = regexp.MustCompile(`Segmentation fault|Illegal instruction|Aborted|Bus error|uncaught target signal`)
	installRule  = regexp.MustCompile(`(?m)^install[\w-]*[ \t]*:.*\n(?:[\t#].*\n)+`)
)

// leaveOutDocument is for a document whose commands fail.
func (b *failedBuild) leaveOutDocument() []*draft {
	failed := failedTarget.FindStringSubmatch(b.Output)
	if failed == nil || !isDocument(failed[2]) || b.system().Generator ||
		b.Failure.Cause != protocol.CauseMissingTool && b.Failure.Cause != protocol.CauseBuild || crashed.MatchString(b.Failure.Excerpt) {
		return nil
	}
	return b.withoutDocument(failed[2]).concede("%s is not built", failed[2]).only()
}

// withoutDocument has make take a document as made, and keeps it out of the install.
func (b *failedBuild) withoutDocument(target string) *draft {
	d := b.draft("Leave %s out of the build", target).because(sideReason).makeWith("--assume-old=" + target).guess()
	copies := regexp.MustCompile(`(?m)([^\\]\n)\t[^;&|\n]*[ \t]` + regexp.QuoteMeta(target) + `[ \t][^;&|\\\n]*\n`)
	for _, entry := range b.tree.Entries(path.Clean(b.Recipe.Dir)) {
		name := b.inDir(entry.Name())
		if !tree.IsMakefile(name) {
			continue
		}
		for _, variable := range makeVariable.FindAllStringSubmatch(b.tree.Read(name), -1) {
			words := strings.Fields(strings.ReplaceAll(variable[2], "\\\n", " "))
			if path.Ext(name) == ".am" && slices.Contains(words, target) && !slices.ContainsFunc(words, func(word string) bool { return !document.MatchString(word) }) {
				if d.makeWith(variable[1] + "="); len(words) > 1 {
					d.concede("%s is not built", strings.Join(words, ", "))
				}
			}
		}
		if stem := strings.TrimSuffix(entry.Name(), ".in"); path.Ext(stem) == "" {
			d.edit(name, func(text string) string {
				return installRule.ReplaceAllStringFunc(text, func(rule string) string { return copies.ReplaceAllString(rule, "$1") })
			})
		}
	}
	return d
}
