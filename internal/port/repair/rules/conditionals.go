package rules

import (
	"regexp"
	"strings"
)

// cSource is a C file with its preprocessor conditionals. Edits keep the numbering of its lines.
type cSource struct {
	lines []string
	// chains holds each #if with its #elif and #else branches, inner ones first.
	chains [][]branch
}

// branch spans lines: its directive is [start, bodyStart), and its body runs up to end.
type branch struct {
	keyword, condition    string
	start, bodyStart, end int
}

var (
	conditional = regexp.MustCompile(`(?s)^\s*#\s*(ifdef|ifndef|if|elif|else|endif)\b(.*)`)
	cComment    = regexp.MustCompile(`(?s)/\*.*?\*/|//.*|\\\r?\n`)
)

func parseC(text string) *cSource {
	source := &cSource{lines: strings.SplitAfter(text, "\n")}
	var open [][]branch
	for i := 0; i < len(source.lines); i++ {
		if !strings.Contains(source.lines[i], "#") {
			continue
		}
		start := i
		for i+1 < len(source.lines) && strings.HasSuffix(strings.TrimRight(source.lines[i], "\r\n"), `\`) {
			i++
		}
		match := conditional.FindStringSubmatch(strings.Join(source.lines[start:i+1], ""))
		if match == nil {
			continue
		}
		next := branch{keyword: match[1], condition: strings.Join(strings.Fields(cComment.ReplaceAllString(match[2], " ")), " "), start: start,
			bodyStart: i + 1}
		switch next.keyword {
		case "ifdef":
			next.keyword, next.condition = "if", "defined("+next.condition+")"
		case "ifndef":
			next.keyword, next.condition = "if", "!defined("+next.condition+")"
		}
		if next.keyword == "if" {
			open = append(open, []branch{next})
			continue
		}
		if len(open) == 0 {
			continue
		}
		chain := &open[len(open)-1]
		(*chain)[len(*chain)-1].end = start
		if next.keyword == "endif" {
			source.chains, open = append(source.chains, *chain), open[:len(open)-1]
		} else {
			*chain = append(*chain, next)
		}
	}
	return source
}

func (s *cSource) String() string { return strings.Join(s.lines, "") }

func (s *cSource) body(b branch) string { return strings.Join(s.lines[b.bodyStart:b.end], "") }

func (s *cSource) setCondition(b branch, condition string) {
	s.replace(b.start, b.bodyStart, "#"+b.keyword+" "+condition+"\n")
}

// bodyAt returns nothing for the index after the last branch.
func (s *cSource) bodyAt(chain []branch, at int) string {
	if at == len(chain) {
		return ""
	}
	return s.body(chain[at])
}

// insertBranch adds a branch before another.
func (s *cSource) insertBranch(before branch, condition, body string) {
	keyword := "elif"
	if before.keyword == "if" {
		keyword, before.keyword = "if", "elif"
		s.setCondition(before, before.condition)
	}
	s.lines[before.start] = "#" + keyword + " " + condition + "\n" + body + s.lines[before.start]
}

// inCondition reports whether an offset is on the line of an #if or #elif.
func inCondition(text string, offset int) bool {
	return conditional.MatchString(text[strings.LastIndexByte(text[:offset], '\n')+1 : offset])
}

// replace puts text in place of the lines [from, to).
func (s *cSource) replace(from, to int, text string) {
	clear(s.lines[from:to])
	s.lines[from] = text
}

// holds reports whether a line, counted from 1, is in the branch's body.
func (b branch) holds(line int) bool { return line > b.bodyStart && line <= b.end }

// editSites calls change for each site, with its parsed file and the index of its line.
func (d *draft) editSites(sites []site, change func(source *cSource, at int, s site)) *draft {
	parsed := map[string]*cSource{}
	done := map[site]bool{}
	for _, s := range sites {
		if parsed[s.file] == nil {
			parsed[s.file] = parseC(d.read(s.file))
		}
		if place := (site{file: s.file, line: s.line}); !done[place] && s.line >= 1 && s.line <= len(parsed[s.file].lines) {
			done[place] = true
			change(parsed[s.file], s.line-1, s)
		}
	}
	for name, source := range parsed {
		d.write(name, source.String())
	}
	return d
}
