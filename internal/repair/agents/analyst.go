package agents

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/portyard/portyard/internal/llm"
	"github.com/portyard/portyard/protocol"
)

const (
	maxEvidenceBytes = 14000
	maxEvidenceFile  = 3500
)

// analysis is the analyst's reading of a tree.
type analysis struct {
	Purpose      string   `json:"purpose"`
	Language     string   `json:"language"`
	BuildSystem  string   `json:"build_system"`
	Buildable    *bool    `json:"buildable"`
	Strategy     string   `json:"strategy"`
	Dependencies []string `json:"dependencies"`
	Outputs      []string `json:"outputs"`
	Risks        []string `json:"risks"`
}

// tellingFiles match what explains a build, most telling first.
var tellingFiles = []*regexp.Regexp{
	regexp.MustCompile(`(?i)^(sconstruct|wscript|jamroot|jamfile|mkfile|justfile|imakefile|build(\.(sh|zig|ninja|py|bazel))?|` +
		`(compile|make)\.sh|(premake\d|xmake)\.lua)$|\.(pro|gyp|do)$`),
	regexp.MustCompile(`(?i)^(install|building|compiling|hacking)(\.(md|txt|rst))?$`),
	regexp.MustCompile(`(?i)^readme`),
	regexp.MustCompile(`(?i)makefile|\.(mk|sh)$`),
}

// evidence is the tree's top folder and the start of its most telling files.
func (t *Team) evidence(d desk, survey protocol.Survey) string {
	var b brief
	b.section("Package", fmt.Sprintf("%s, on %s", t.cfg.Name, t.cfg.Platform))
	if listing, err := d.list("."); err == nil {
		b.section("Top folder", clip(listing, maxEvidenceFile))
	}
	b.survey(survey)
	entries, _ := fs.ReadDir(d.root.FS(), ".")
	shown := map[string]bool{}
	for _, pattern := range tellingFiles {
		for _, entry := range entries {
			if name := entry.Name(); pattern.MatchString(name) && !shown[name] && b.Len() < maxEvidenceBytes {
				if text, err := d.text(name); err == nil {
					shown[name] = true
					b.section(name, clip(text, maxEvidenceFile))
				}
			}
		}
	}
	return b.String()
}

func (t *Team) analyze(ctx context.Context, evidence string) (analysis, error) {
	found, err := llm.Ask(ctx, t.cfg.LLM.Chat(llm.Analyst, analystInstructions), evidence, func(a analysis) error {
		if strings.TrimSpace(a.Purpose) == "" || a.Buildable == nil {
			return errors.New(`it needs "purpose" and "buildable"`)
		}
		return nil
	})
	found.Purpose = oneLine(found.Purpose, 300)
	return found, err
}
