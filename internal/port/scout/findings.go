package scout

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/diagnose"
	"github.com/portyard/portyard/protocol"
)

// The kinds of protocol.Finding.
const (
	Intrinsics  = "intrinsics"
	InlineAsm   = "inline-assembly"
	AsmFile     = "assembly-file"
	ArchFlags   = "arch-flags"
	ConfigGuess = "stale-config-guess"
	Dispatch    = "arch-dispatch"
	GoArch      = "go-arch"
)

const (
	high   = "high"
	medium = "medium"

	maxDependencies = 100
	maxOutputs      = 20
	maxFindings     = 40
	// maxScanBytes bounds the survey of a huge tree, whose shallow files are read first.
	maxScanBytes = 128 << 20
)

// findings lists at most one place of each kind in a file, the most severe first.
func findings(source *tree.Tree) []protocol.Finding {
	found := goFindings(source)
	scanned := 0
	for _, name := range source.Files() {
		scan := scannerOf(name)
		if scan == nil || scanned > maxScanBytes {
			continue
		}
		text := source.Read(name)
		scanned += len(text)
		for _, finding := range scan(text) {
			finding.File = name
			if tree.IsSideFile(name) && finding.Kind != ConfigGuess {
				finding.Severity = medium
			}
			found = append(found, finding)
		}
	}
	slices.SortStableFunc(found, func(a, b protocol.Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return found[:min(len(found), maxFindings)]
}

func scannerOf(name string) func(string) []protocol.Finding {
	switch base := path.Base(name); {
	case base == "config.guess":
		return scanConfigGuess
	case tree.IsC(name):
		return scanC
	case slices.Contains([]string{".s", ".S", ".asm"}, path.Ext(name)) && !strings.Contains(name, "riscv"):
		return func(string) []protocol.Finding {
			return []protocol.Finding{{Kind: AsmFile, Severity: medium, Line: 1, Snippet: base}}
		}
	case tree.IsMakefile(name), tree.IsCMake(name), base == "meson.build", base == "configure.ac", base == "configure.in":
		return func(text string) []protocol.Finding { return firstMatch(text, "-m", archFlag, ArchFlags) }
	}
	return nil
}

var (
	archFlag        = regexp.MustCompile(`(?m)^[^#\n]*-m(?:s?sse[\d.]*|avx\w*|mmx|popcnt|32|64|fpmath=sse|fpu=neon|arch=(?:native|x86|i[3-6]86|core|armv))\b`)
	intrinsicHeader = regexp.MustCompile(`#\s*include\s*[<"]` + diagnose.IntrinsicsHeader)
	inlineAssembly  = regexp.MustCompile(`\b(?:__)?asm(?:__)?\s*(?:(?:__)?volatile(?:__)?\s*)?\(\s*"[^"]`)
	archCondition   = regexp.MustCompile(`^#\s*(?:el)?if.*\b_*(?:x86_64|amd64|i386|aarch64|M_X64|M_IX86)`)
	directive       = regexp.MustCompile(`^#\s*(if|else|endif|error)`)
	timestamp       = regexp.MustCompile(`(?m)^timestamp=`)
)

func findingAt(text string, offset int, kind, severity string) protocol.Finding {
	line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:offset], '\n')+1:], "\n")
	line = strings.TrimSpace(line)
	return protocol.Finding{
		Kind: kind, Severity: severity, Line: strings.Count(text[:offset], "\n") + 1, Snippet: plain.CutBytes(line, 160, ""),
	}
}

// firstMatch runs the pattern only on lines that hold the clue, which is far quicker.
func firstMatch(text, clue string, pattern *regexp.Regexp, kind string) []protocol.Finding {
	offset := 0
	for line := range strings.Lines(text) {
		if strings.Contains(line, clue) && pattern.MatchString(line) {
			return []protocol.Finding{findingAt(text, offset, kind, high)}
		}
		offset += len(line)
	}
	return nil
}

func scanConfigGuess(text string) []protocol.Finding {
	if text == "" || strings.Contains(text, "riscv") {
		return nil
	}
	offset := 0
	if at := timestamp.FindStringIndex(text); at != nil {
		offset = at[0]
	}
	return []protocol.Finding{findingAt(text, offset, ConfigGuess, high)}
}

func scanC(text string) []protocol.Finding {
	if strings.Contains(text, "__riscv") {
		return nil
	}
	return slices.Concat(firstMatch(text, "include", intrinsicHeader, Intrinsics), firstMatch(text, "asm", inlineAssembly, InlineAsm), scanDispatch(text))
}

// scanDispatch finds a choice by architecture, which is severe if its #else is an #error.
func scanDispatch(text string) []protocol.Finding {
	type block struct {
		start  int
		inElse bool
	}
	var open []block
	var found []protocol.Finding
	offset := 0
	for line := range strings.Lines(text) {
		start := offset
		offset += len(line)
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, "#") {
			continue
		}
		keyword := ""
		if match := directive.FindStringSubmatch(line); match != nil {
			keyword = match[1]
		}
		if keyword == "if" {
			open = append(open, block{start: -1})
		}
		if len(open) == 0 {
			continue
		}
		switch top := &open[len(open)-1]; {
		case top.start < 0 && archCondition.MatchString(line):
			top.start = start
			if found == nil {
				found = append(found, findingAt(text, start, Dispatch, medium))
			}
		case keyword == "else":
			top.inElse = true
		case keyword == "error" && top.inElse && top.start >= 0:
			return []protocol.Finding{findingAt(text, start, Dispatch, high)}
		case keyword == "endif":
			open = open[:len(open)-1]
		}
	}
	return found
}

var goArchFile = regexp.MustCompile(`^(.*?)_?amd64\.go$`)

// goFindings lists amd64 files of packages that have no file for riscv64 and none for the rest.
func goFindings(source *tree.Tree) []protocol.Finding {
	var found []protocol.Finding
	goFiles := source.Named("*.go")
	for _, name := range goFiles {
		match := goArchFile.FindStringSubmatch(name)
		if match == nil || tree.IsSideFile(name) || len(found) == maxFindings {
			continue
		}
		covered := slices.ContainsFunc(goFiles, func(other string) bool {
			if path.Dir(other) != path.Dir(name) {
				return false
			}
			head, _ := source.Head(other, 2048)
			return strings.Contains(other+head, "riscv64") || strings.Contains(head, "!amd64")
		})
		if !covered {
			found = append(found, protocol.Finding{Kind: GoArch, Severity: medium, File: name, Line: 1, Snippet: "no counterpart for riscv64"})
		}
	}
	return found
}
