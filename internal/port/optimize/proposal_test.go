package optimize

import (
	"strings"
	"testing"

	"github.com/portyard/portyard/protocol"
)

var built = protocol.PackageProfile{Programs: []string{"src/.libs/pack"}, Libraries: []string{"libpack.a"}}

func programRun(command string) proposal {
	return proposal{Mode: modeProgram, Program: built.Programs[0], Input: "text", Command: command}
}

func harnessWith(code string, edit func(*proposal)) proposal {
	p := proposal{Mode: modeHarness, Language: "c", Source: code + checkMark, Libraries: built.Libraries}
	if edit != nil {
		edit(&p)
	}
	return p
}

func TestProgramRunBecomesACommand(t *testing.T) {
	w, err := programRun("{bin}  -9 --out={output} < {input}").workload(languageC, built)
	if want := `"$SRC"/src/pack -9 --out="$OUTPUT" < "$INPUT"`; err != nil || w.Command != want {
		t.Errorf("got %+v, %v; want %s", w, err, want)
	}
}

func TestUnfitProposalsAreRefused(t *testing.T) {
	for reason, p := range map[string]proposal{
		"start with {bin}":    programRun("cat {input}"),
		"use {input}":         programRun("{bin} --version"),
		`"|" is not`:          programRun("{bin} {input} | wc"),
		`"$HOME" is not`:      programRun("{bin} {input} $HOME"),
		`">" is not`:          programRun("{bin} -c > {input}"),
		`"data/x" is not`:     programRun("{bin} {input} data/x"),
		"program must be":     {Mode: modeProgram, Program: "gzip"},
		"mode must be":        {Mode: "shell"},
		"rand(":               harnessWith("int n = rand();", nil),
		"over 32000":          harnessWith(strings.Repeat(" ", mostHarnessBytes), nil),
		"never prints":        harnessWith("", func(p *proposal) { p.Source = "int main;" }),
		"language is c":       harnessWith("", func(p *proposal) { p.Language = "go" }),
		"libraries must be":   harnessWith("", func(p *proposal) { p.Libraries = []string{"libother.a"} }),
		"folder in the tree":  harnessWith("", func(p *proposal) { p.Include = []string{"../include"} }),
		"system library such": harnessWith("", func(p *proposal) { p.Link = []string{"-O3"} }),
	} {
		if _, err := p.workload(languageC, built); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, want a refusal with %q", err, reason)
		}
	}
	if _, err := harnessWith("parse_time(x); entry.time(); regexec(r);", nil).workload(languageC, built); err != nil {
		t.Errorf("a library's own functions were refused: %v", err)
	}
}

func FuzzProgramCommand(f *testing.F) {
	f.Add("{bin} -c --level=9 < {input} > {output}")
	f.Fuzz(func(t *testing.T, template string) {
		command, err := programRun(template).programCommand(built.Programs)
		rest := strings.NewReplacer(`"$SRC"/src/pack`, "", `< "$INPUT"`, "", `> "$OUTPUT"`, "", `"$INPUT"`, "", `"$OUTPUT"`, "").Replace(command)
		if err == nil && strings.ContainsAny(rest, "$`'\"\\;&|<>(){}*?~/\n") {
			t.Errorf("%q became %q", template, command)
		}
	})
}
