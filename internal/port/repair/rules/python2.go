package rules

import (
	_ "embed"
	"regexp"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/buildsys"
)

var (
	python2Error = anyOf(`^SyntaxError: (?:Missing parentheses in call|multiple exception types|invalid (?:syntax|decimal literal)|leading zeros)`, `^TabError`,
		`^AttributeError: .* '(?:has_key|iter(?:items|keys|values))'`, `^NameError: name '(?:xrange|unicode|basestring|long|execfile|reduce)'`,
		`No module named '(?:commands|c?StringIO|ConfigParser|cPickle)'`)
	pythonFrame = regexp.MustCompile(`File "([^"]+)", line \d+`)
	//go:embed scripts/python2.sh
	python2Script string
)

// python2 translates the build's scripts that Python 3 has stopped at.
func python2(b *failedBuild) []*draft {
	if !python2Error.MatchString(b.Output) {
		return nil
	}
	var files []string
	for _, cited := range first(captures(pythonFrame, b.Output), 50) {
		if file := b.locate(cited); file != "" {
			files = addNew(files, file)
		}
	}
	if len(files) == 0 {
		return nil
	}
	return b.draft("Translate %s to Python 3", files[len(files)-1]).because("Distributions no longer have Python 2.").guess().toPython3(files).only()
}

// toPython3 leaves the files as they are if the translation is not sure.
func (d *draft) toPython3(files []string) *draft {
	if scratch, ok := d.from.try(d.from.draft("").install("python3-fissix").Recipe, "set -- "+shellword.Join(files...)+"\n"+python2Script); ok {
		d.copyFrom(scratch, files...)
	}
	return d
}

var (
	retiredInSCons = anyOf(`(?:AttributeError|NameError): .*'(?:Copy|BuildDir|Options|AddOptions|(?:Bool|Enum|List|Package|Path)Option|(?:Source|Target)Signatures)'`)
	sconsChanges   = []struct {
		old  *regexp.Regexp
		with string
	}{
		{regexp.MustCompile(`((?i:env)\w*)\.Copy\(`), "$1.Clone("},
		{regexp.MustCompile(`\bBuildDir\(`), "VariantDir("},
		{regexp.MustCompile(`(SConscript\(.*\b)build_dir( *=)`), "${1}variant_dir$2"},
		{regexp.MustCompile(`\b(Add)?Options\(`), "${1}Variables("},
		{regexp.MustCompile(`\b(Bool|Enum|List|Package|Path)Option\b`), "${1}Variable"},
		{regexp.MustCompile(`(Environment\(.*\b)options( *=)`), "${1}variables$2"},
		{regexp.MustCompile(`(?m)^([ \t]*)(?:\w+\.)?(?:Source|Target)Signatures\([^()]*\)`), "${1}pass"},
	}
)

// oldSCons gives the functions that SCons has retired their present names. Such scripts are Python 2 as well.
func oldSCons(b *failedBuild) []*draft {
	if b.system() != buildsys.SCons || !retiredInSCons.MatchString(b.Output) {
		return nil
	}
	files := first(b.tree.Named(buildsys.SCons.Files...), 50)
	d := b.draft("Use the names of today's SCons").because("SCons has dropped the old ones.").guess().toPython3(files)
	for _, name := range files {
		for _, change := range sconsChanges {
			d.edit(name, func(text string) string { return change.old.ReplaceAllString(text, change.with) })
		}
	}
	return d.only()
}
