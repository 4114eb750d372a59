package optimize

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/protocol"
)

const (
	checkMark        = "PORTYARD-CHECK"
	mostHarnessBytes = 32000
	harnessProgram   = `"$SRC"/` + ownFolder + "/harness"
)

// proposal is the optimizer agent's reply. None of its text reaches a shell unchecked.
type proposal struct {
	Mode        string `json:"mode"`
	Description string `json:"description"`

	Program string `json:"program"`
	Input   string `json:"input"`
	Command string `json:"command"`

	Language  string   `json:"language"`
	Source    string   `json:"source"`
	Libraries []string `json:"libraries"`
	Include   []string `json:"include"`
	Link      []string `json:"link"`
}

var (
	inputKinds    = []string{"binary", "text", "json", "csv"}
	plainOption   = regexp.MustCompile(`^(?:[\w.,:=+@%-]|\{input\}|\{output\})+$`)
	systemLibrary = regexp.MustCompile(`^-(?:l[\w.+-]+|pthread)$`)
	// unrepeatable matches calls that make a harness's output vary. It is no security check: the sandbox confines the harness.
	unrepeatable = regexp.MustCompile(`(?:^|[^\w.>])(?:time|clock|clock_gettime|gettimeofday|s?rand|s?random|getrandom|` +
		`fork|system|popen|exec[lv]p?e?|socket)\(|` +
		`std::chrono|random_device|/dev/u?random|"(?:time|math/rand(?:/v2)?|crypto/rand|os/exec|net(?:/http)?)"|std::(?:time|net)\b|process::Command`)
)

func (p proposal) description() string { return fmt.Sprintf("%.300s", plain.Line(p.Description)) }

// workload returns nil when the agent gives up.
func (p proposal) workload(language string, profile protocol.PackageProfile) (w *workload, err error) {
	w = &workload{Workload: protocol.Workload{Mode: p.Mode, Origin: originAgent, Description: p.description()}}
	switch p.Mode {
	case "none":
		return nil, nil
	case modeProgram:
		w.Input = p.Input
		w.Command, err = p.programCommand(profile.Programs)
	case modeHarness:
		var name string
		name, w.preparation, err = p.harness(language, profile.Libraries)
		w.Command, w.Files = harnessProgram+` "$ITERATIONS"`, map[string]string{name: p.Source}
	default:
		err = errors.New(`mode must be "program", "harness" or "none"`)
	}
	return w, err
}

func (p proposal) programCommand(programs []string) (string, error) {
	words := strings.Fields(p.Command)
	switch {
	case !slices.Contains(programs, p.Program):
		return "", fmt.Errorf("program must be one of: %s", strings.Join(programs, " "))
	case !slices.Contains(inputKinds, p.Input):
		return "", fmt.Errorf("input must be one of: %s", strings.Join(inputKinds, " "))
	case len(words) == 0 || words[0] != "{bin}" || !strings.Contains(p.Command, "{input}"):
		return "", errors.New("the command must start with {bin} and use {input}")
	}
	words[0] = runnable(p.Program)
	for i := 1; i < len(words); i++ {
		if redirection := strings.Join(words[i:min(i+2, len(words))], " "); redirection == "< {input}" || redirection == "> {output}" {
			continue
		}
		if !plainOption.MatchString(words[i]) {
			return "", fmt.Errorf("%q is not a plain option", words[i])
		}
		words[i] = strings.NewReplacer("{input}", `"$INPUT"`, "{output}", `"$OUTPUT"`).Replace(words[i])
	}
	return strings.Join(words, " "), nil
}

// harness returns the source file's name, and the script that builds it in a tree.
func (p proposal) harness(language string, libraries []string) (name, script string, err error) {
	switch {
	case len(p.Source) > mostHarnessBytes:
		return "", "", fmt.Errorf("the source is over %d bytes", mostHarnessBytes)
	case !strings.Contains(p.Source, checkMark):
		return "", "", fmt.Errorf("the source never prints %s", checkMark)
	case unrepeatable.MatchString(p.Source):
		return "", "", fmt.Errorf("the source uses a clock, randomness, a process or the network: %s", strings.TrimSpace(unrepeatable.FindString(p.Source)))
	case strings.TrimSuffix(p.Language, "++") != language:
		return "", "", fmt.Errorf("the package's language is %s", language)
	}
	write := func(to string) string { return fmt.Sprintf("printf %%s %s >%s\n", shellword.Quote(p.Source), to) }
	switch p.Language {
	case "go":
		return "harness.go", write(harnessProgram+".go") + "go build -buildvcs=false -o " + harnessProgram + " " + harnessProgram + ".go", nil
	case "rust":
		return "harness.rs", "mkdir -p examples\n" + write("examples/portyard_harness.rs") +
			"cargo build --release --example portyard_harness\ncp target/release/examples/portyard_harness " + harnessProgram, nil
	}
	compiler, suffix := "cc", ".c"
	if p.Language == "c++" {
		compiler, suffix = "c++", ".cc"
	}
	arguments, err := p.compilerArguments(libraries)
	return "harness" + suffix, write(harnessProgram+suffix) + fmt.Sprintf("%s -O2 -o %s %[2]s%s %s", compiler, harnessProgram, suffix, arguments), err
}

func (p proposal) compilerArguments(libraries []string) (string, error) {
	arguments := []string{`-I"$SRC"`}
	for _, folder := range p.Include {
		if !filepath.IsLocal(folder) {
			return "", fmt.Errorf("%q is not a folder in the tree", folder)
		}
		arguments = append(arguments, `-I"$SRC"/`+shellword.Quote(folder))
	}
	for _, library := range p.Libraries {
		if !slices.Contains(libraries, library) {
			return "", fmt.Errorf("libraries must be among: %s", strings.Join(libraries, " "))
		}
		folder := `"$SRC"/` + shellword.Quote(path.Dir(library))
		arguments = append(arguments, `"$SRC"/`+shellword.Quote(library), "-I"+folder, "-Wl,-rpath,"+folder)
	}
	for _, library := range p.Link {
		if !systemLibrary.MatchString(library) {
			return "", fmt.Errorf("%q is not a system library such as -lm", library)
		}
	}
	return strings.Join(slices.Concat(arguments, p.Link, []string{"-lm"}), " "), nil
}
