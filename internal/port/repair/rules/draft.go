package rules

import (
	"embed"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/protocol"
)

// draft is a proposal being written. Its file edits become one patch.
type draft struct {
	Proposal
	from   *failedBuild
	reason string
	files  map[string]string
	diff   string
}

func (b *failedBuild) draft(format string, args ...any) *draft {
	return &draft{from: b, files: map[string]string{}, Proposal: Proposal{Summary: fmt.Sprintf(format, args...), Recipe: b.Recipe.Clone()}}
}

// refuse says why the failure at a site has no sound repair. Later rules are still asked.
func (b *failedBuild) refuse(cause protocol.Cause, at site, format string, args ...any) *draft {
	d, failure := b.draft(format, args...), b.Failure
	place := ""
	if at.file != "" {
		place = fmt.Sprintf("%s:%d: ", at.file, at.line)
	}
	failure.Cause, failure.Message = cause, place+"not ported to riscv64: "+d.Summary+". The build's error is: "+failure.Message
	d.Refusal = &failure
	return d
}

// only is the result of a rule with one proposal.
func (d *draft) only() []*draft { return []*draft{d} }

func (d *draft) guess() *draft {
	d.Guess = true
	return d
}

// because gives a maintainer the reason for the patch.
func (d *draft) because(reason string) *draft {
	d.reason = reason
	return d
}

func (d *draft) concede(format string, args ...any) *draft {
	d.Recipe.Concessions = addNew(d.Recipe.Concessions, fmt.Sprintf(format, args...))
	return d
}

func (d *draft) install(packages ...string) *draft {
	d.Recipe.Packages = addNew(d.Recipe.Packages, packages...)
	return d
}

func (d *draft) setEnv(name, value string) *draft {
	if d.Recipe.Env == nil {
		d.Recipe.Env = map[string]string{}
	}
	d.Recipe.Env[name] = value
	return d
}

func (d *draft) addToEnv(name, word string) *draft {
	return d.setEnv(name, strings.Join(addNew(strings.Fields(d.Recipe.Env[name]), word), " "))
}

func (d *draft) cFlags(flags ...string) *draft {
	d.Recipe.Compiler.C = addFlags(d.Recipe.Compiler.C, flags)
	return d
}

func (d *draft) cxxFlags(flags ...string) *draft {
	d.Recipe.Compiler.CXX = addFlags(d.Recipe.Compiler.CXX, flags)
	return d
}

// addFlags keeps one language standard.
func addFlags(flags, more []string) []string {
	isStandard := func(flag string) bool { return strings.HasPrefix(flag, "-std=") }
	if slices.ContainsFunc(more, isStandard) {
		flags = slices.DeleteFunc(flags, func(flag string) bool { return isStandard(flag) && !slices.Contains(more, flag) })
	}
	return addNew(flags, more...)
}

func (d *draft) flags(flags ...string) *draft { return d.cFlags(flags...).cxxFlags(flags...) }

func (d *draft) link(flags ...string) *draft {
	d.Recipe.Compiler.Link = addNew(d.Recipe.Compiler.Link, flags...)
	return d
}

func (d *draft) drop(patterns ...string) *draft {
	d.Recipe.Compiler.Drop = addNew(d.Recipe.Compiler.Drop, patterns...)
	return d
}

// prepareFirst puts a step before all others, and prepare puts one after the other preparations.
func (d *draft) prepareFirst(command string) *draft { return d.insertStep(0, command) }

func (d *draft) prepare(command string) *draft {
	return d.insertStep(max(slices.IndexFunc(d.Recipe.Steps, func(s protocol.Step) bool { return s.Phase != protocol.PhasePrepare }), 0), command)
}

func (d *draft) insertStep(at int, command string) *draft {
	if step := (protocol.Step{Phase: protocol.PhasePrepare, Command: command}); !slices.Contains(d.Recipe.Steps, step) {
		d.Recipe.Steps = slices.Insert(d.Recipe.Steps, at, step)
	}
	return d
}

var (
	configureCall = regexp.MustCompile(`(?:^|&& |; )(?:(?:ba)?sh )?(?:\.{1,2}/configure|cmake +(?:-[SBDG]|\.)|meson setup)[^;&|\n]*`)
	makeCall      = regexp.MustCompile(`(?:^|&& |; )make\b[^;&|\n]*`)
)

// configureWith adds arguments to ./configure, cmake or meson setup.
func (d *draft) configureWith(args ...string) *draft { return d.addArguments(configureCall, args) }

// makeWith adds arguments to every make, so that installing does not rebuild.
func (d *draft) makeWith(args ...string) *draft { return d.addArguments(makeCall, args) }

func (d *draft) addArguments(call *regexp.Regexp, args []string) *draft {
	for i, step := range d.Recipe.Steps {
		d.Recipe.Steps[i].Command = call.ReplaceAllStringFunc(step.Command, func(command string) string {
			words := strings.TrimRight(command, " ")
			gap := command[len(words):]
			for _, arg := range args {
				if quoted := quoteArgument(arg); !strings.Contains(words+" ", " "+quoted+" ") {
					words += " " + quoted
				}
			}
			return words + gap
		})
	}
	return d
}

func quoteArgument(arg string) string {
	if name, value, ok := strings.Cut(arg, "="); ok && value == "" {
		return shellword.Quote(name) + "="
	}
	return shellword.Quote(arg)
}

func (d *draft) replaceInSteps(old, with string) *draft {
	for i, step := range d.Recipe.Steps {
		d.Recipe.Steps[i].Command = strings.ReplaceAll(step.Command, old, with)
	}
	return d
}

func (d *draft) read(name string) string {
	if text, ok := d.files[name]; ok {
		return text
	}
	return d.from.tree.Read(name)
}

func (d *draft) write(name, text string) *draft {
	d.files[name] = text
	return d
}

// edit rewrites a file that exists.
func (d *draft) edit(name string, change func(text string) string) *draft {
	if text := d.read(name); text != "" {
		d.write(name, change(text))
	}
	return d
}

func (d *draft) patchText() string {
	diff := d.diff
	for _, name := range slices.Sorted(maps.Keys(d.files)) {
		// A recipe is JSON, which would mangle any other encoding.
		if change := patch.FileDiff(name, d.from.tree.Read(name), d.files[name]); utf8.ValidString(change) {
			diff += change
		}
	}
	return diff
}

func (d *draft) changed() bool {
	was, now := d.from.Recipe.Clone(), d.Recipe.Clone()
	was.Concessions, now.Concessions = nil, nil
	return d.Refusal != nil || !reflect.DeepEqual(was, now) || d.patchText() != ""
}

func (d *draft) proposal(r rule) Proposal {
	proposal := d.Proposal
	proposal.Rule, proposal.Portable = r.name, r.portable || d.Portable
	if diff := d.patchText(); diff != "" {
		proposal.Recipe.Patches = append(proposal.Recipe.Patches, protocol.Patch{
			Title: d.Summary, Diff: diff, Error: d.from.Failure.Message, Reason: d.reason, Origin: protocol.OriginRule,
		})
	}
	return proposal
}

//go:embed shims
var shims embed.FS

// shimFolder is where stand-in headers go in the source.
const shimFolder = "portability"

// shim adds one of our stand-in headers to the source, to be found after the system's own.
func (d *draft) shim(header string) *draft {
	text, _ := shims.ReadFile("shims/" + path.Base(header)) // embedded
	return d.standInHeader(header, string(text)).
		because("This system has no " + header + ". The stand-in is used only where the real one is absent.")
}

func (d *draft) standInHeader(header, text string) *draft {
	return d.write(path.Join(shimFolder, header), text).flags("-idirafter$SRC/" + shimFolder)
}
