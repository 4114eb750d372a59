package rules

import (
	_ "embed"
	"regexp"

	"github.com/portyard/portyard/internal/base/shellword"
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
	scratch, ok := b.try(b.draft("").install("python3-fissix").Recipe, "set -- "+shellword.Join(files...)+"\n"+python2Script)
	if !ok {
		return nil
	}
	d := b.draft("Translate %s to Python 3", files[len(files)-1]).because("Distributions no longer have Python 2.").guess()
	d.copyFrom(scratch, files...)
	return d.only()
}
