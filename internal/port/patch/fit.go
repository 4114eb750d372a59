package patch

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/portyard/portyard/protocol"
)

const (
	// maxFuzz is how many lines of a hunk's context may have changed.
	maxFuzz = 2
	// minWitnesses is how many lines with words in them must identify a place that does not match exactly.
	minWitnesses = 2
)

var (
	errChanged   = errors.New("have changed")
	errAmbiguous = errors.New("fit more than one place")

	// freeForm matches the files in which indentation has no meaning.
	freeForm = regexp.MustCompile(`\.(?:[ch](?:c|h|pp|xx)?|inl|go|rs|java|js|cmake)$|(?:^|/)(?:CMakeLists\.txt|meson\.build)$`)
)

// hunk is the lines of one fragment of a diff.
type hunk []gitdiff.Line

// span is a range of a file's lines.
type span struct{ start, end int }

func (s span) covers(other span) bool { return s.start <= other.start && other.end <= s.end }

// side returns the lines that the file has before the hunk, or with gitdiff.OpAdd after it.
func (h hunk) side(op gitdiff.LineOp) hunk {
	return slices.DeleteFunc(slices.Clone(h), func(line gitdiff.Line) bool {
		return line.Op != gitdiff.OpContext && line.Op != op
	})
}

func (h hunk) texts() (texts []string) {
	for _, line := range h {
		texts = append(texts, line.Line)
	}
	return texts
}

// context counts the unchanged lines at each end.
func (h hunk) context() (leading, trailing int) {
	for leading < len(h) && h[leading].Op == gitdiff.OpContext {
		leading++
	}
	for trailing < len(h)-leading && h[len(h)-1-trailing].Op == gitdiff.OpContext {
		trailing++
	}
	return leading, trailing
}

// fitter places the hunks of one file. It takes a place that does not match exactly only if it is the
// only one, and if the lines that change, and their neighbours, differ in white space at most.
type fitter struct {
	lines    []string
	freeForm bool
	// done is the first line that no earlier hunk has used.
	done int
}

// placement is where a hunk goes. The hunk may have lost some of its context.
type placement struct {
	span
	hunk hunk
	fit  protocol.Fit
}

// fitText is patchText for a person's patch. It also returns how each hunk fitted.
func fitText(name, text string, fragments []*gitdiff.TextFragment) (string, []protocol.Fit, error) {
	f := fitter{lines: slices.Collect(strings.Lines(text)), freeForm: freeForm.MatchString(name)}
	var patched []string
	var fits []protocol.Fit
	drift := 0
	for _, fragment := range fragments {
		stated := statedLine(fragment)
		place, err := f.place(fragment.Lines, stated+drift)
		if err != nil {
			return "", nil, fmt.Errorf("the lines of the hunk at line %d %w", fragment.OldPosition, err)
		}
		patched = append(append(patched, f.lines[f.done:place.start]...), f.rewrite(place)...)
		f.done, drift, fits = place.end, place.end-stated-int(fragment.OldLines), append(fits, place.fit)
	}
	return strings.Join(append(patched, f.lines[f.done:]...), ""), fits, nil
}

func (f *fitter) place(h hunk, expected int) (placement, error) {
	before := h.side(gitdiff.OpDelete)
	place, err := placement{hunk: h}, error(nil)
	if at := nearestMatch(f.lines, before.texts(), f.done, expected); at >= 0 {
		place.span = span{at, at + len(before)}
		// A hunk without trailing context also expects the file to end there.
		if _, trailing := h.context(); at == expected && (trailing > 0 || place.end == len(f.lines)) {
			return place, nil
		}
	} else {
		place, err = f.placeLoosely(h)
	}
	merged := f.mergedAt(h)
	distance := func(s span) int { return max(s.start-expected, expected-s.start) }
	switch {
	case len(merged) == 1 && (errors.Is(err, errChanged) || err == nil && merged[0].covers(place.span) && merged[0] != place.span):
		return placement{span: merged[0], fit: protocol.FitMerged}, nil
	case err != nil:
		return place, err
	}
	// Code that looks patched already may be the hunk's real place, and the match only its like.
	for _, other := range merged {
		if !place.covers(other) && (place.fit != "" || distance(other) < distance(place.span)) {
			return place, errAmbiguous
		}
	}
	return place, nil
}

// mergedAt returns the places that read as the hunk would leave them.
func (f *fitter) mergedAt(h hunk) []span {
	leading, trailing := h.context()
	// Only the file's own start or end can stand in for missing context.
	return slices.DeleteFunc(f.matches(h.side(gitdiff.OpAdd)), func(at span) bool {
		return leading == 0 && at.start > 0 || trailing == 0 && at.end < len(f.lines)
	})
}

func (f *fitter) placeLoosely(h hunk) (placement, error) {
	leading, trailing := h.context()
	for fuzz := range maxFuzz + 1 {
		head, tail := min(fuzz, max(leading-1, 0)), min(fuzz, max(trailing-1, 0))
		core := h[head : len(h)-tail]
		found := f.matches(core.side(gitdiff.OpDelete))
		if len(found) > 1 {
			return placement{}, errAmbiguous
		}
		if len(found) == 0 || leading == 0 && found[0].start > 0 || trailing == 0 && found[0].end < len(f.lines) {
			continue
		}
		if !f.isWitnessed(h, found[0]) {
			break
		}
		if fuzz == 0 {
			return placement{found[0], core, protocol.FitWhiteSpace}, nil
		}
		return placement{found[0], core, protocol.FitFuzz}, nil
	}
	return placement{}, errChanged
}

// isWitnessed reports whether enough of the hunk's lines stand in or around a place.
func (f *fitter) isWitnessed(h hunk, at span) bool {
	const reach = 6
	near := f.lines[max(0, at.start-reach):min(len(f.lines), at.end+reach)]
	missing, witnesses := 0, 0
	for _, want := range h.side(gitdiff.OpDelete) {
		if !slices.ContainsFunc(near, func(line string) bool { return f.alike(line, want) }) {
			missing++
		} else if strings.ContainsFunc(want.Line, unicode.IsLetter) {
			witnesses++
		}
	}
	return missing <= maxFuzz && witnesses >= minWitnesses
}

func (f *fitter) matches(want hunk) (found []span) {
	for at := f.done; at+len(want) <= len(f.lines); at++ {
		if slices.EqualFunc(f.lines[at:at+len(want)], want, f.alike) {
			found = append(found, span{at, at + len(want)})
		}
	}
	return found
}

// alike ignores the white space that cannot matter. Within a changed line it can, as in a string.
func (f *fitter) alike(line string, want gitdiff.Line) bool {
	indent := func(text string) string { return text[:len(text)-len(strings.TrimLeft(text, " \t"))] }
	have, wanted := strings.TrimSpace(line), strings.TrimSpace(want.Line)
	switch {
	case strings.HasSuffix(line, "\n") != strings.HasSuffix(want.Line, "\n"):
		return false
	case !f.freeForm && have != "" && indent(line) != indent(want.Line):
		return false
	case want.Op == gitdiff.OpContext && have != wanted:
		return strings.Join(strings.Fields(have), "") == strings.Join(strings.Fields(wanted), "")
	}
	return have == wanted
}

// rewrite returns a place's new lines. Context stays as the file has it, and new lines end as the file's do.
func (f *fitter) rewrite(place placement) (lines []string) {
	old := f.lines[place.start:place.end]
	if place.fit == protocol.FitMerged {
		return old
	}
	for _, line := range place.hunk {
		switch text, ended := strings.CutSuffix(line.Line, "\n"); {
		case line.Op == gitdiff.OpContext:
			lines, old = append(lines, old[0]), old[1:]
		case line.Op == gitdiff.OpDelete:
			old = old[1:]
		case place.fit == "" || !ended:
			lines = append(lines, line.Line)
		case strings.HasSuffix(f.lines[place.start], "\r\n"):
			lines = append(lines, strings.TrimSuffix(text, "\r")+"\r\n")
		default:
			lines = append(lines, strings.TrimSuffix(text, "\r")+"\n")
		}
	}
	return lines
}

// loosest sums up the fits of a patch's hunks.
func loosest(fits []protocol.Fit) protocol.Fit {
	if slices.Contains(fits, protocol.FitMerged) {
		if slices.ContainsFunc(fits, func(fit protocol.Fit) bool { return fit != protocol.FitMerged }) {
			return protocol.FitPartlyMerged
		}
		return protocol.FitMerged
	}
	for _, fit := range []protocol.Fit{protocol.FitFuzz, protocol.FitWhiteSpace} {
		if slices.Contains(fits, fit) {
			return fit
		}
	}
	return ""
}
