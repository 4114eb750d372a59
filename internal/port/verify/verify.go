package verify

import (
	"context"
	"encoding/hex"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// maxListed bounds each list of a Verification; its counts stay whole.
const maxListed = 200

// Outputs is what a build produced.
type Outputs struct {
	Verification protocol.Verification
	// Cause is empty when the outputs allow a PASS.
	Cause protocol.Cause
	// Objects counts riscv64 object files, as a measure of how far a build got.
	Objects int
	// Warnings do not affect the verdict.
	Warnings []string
	// Crashes are the programs that crashed in the load check. Whether that is the port's fault is for a twin to say.
	Crashes []Crash

	built, foreign []file
	// held has the base names of all compiled files, and of the links to them.
	held map[string]bool
}

// Inspect sorts the compiled files in folders into proof, foreign code and what the build did not
// make, and looks for each of the expected globs. It runs nothing.
func Inspect(ctx context.Context, baseline *Baseline, expect []string, folders ...Folder) (*Outputs, error) {
	found, err := scan(ctx, folders...)
	if err != nil {
		return nil, err
	}
	outputs := &Outputs{held: found.baseNames(), Verification: protocol.Verification{
		RISCV64: []protocol.Artifact{}, Foreign: []protocol.Artifact{}, PrebuiltForeign: []protocol.Artifact{},
		ABIWarnings: []string{}, ExpectedMissing: []string{}, Examined: found.examined, Truncated: found.truncated,
	}}
	v := &outputs.Verification
	var names, madeExecutable []string
	var copied int
	for _, file := range found.files {
		shipped := baseline.isShipped(file)
		switch {
		case shipped && baseline.isMadeExecutable(file):
			madeExecutable = append(madeExecutable, file.path())
			v.Counts.Foreign++
			v.Foreign = appendListed(v.Foreign, file, true)
		case shipped && file.class == classForeign:
			v.Counts.PrebuiltForeign++
			v.PrebuiltForeign = appendListed(v.PrebuiltForeign, file, true)
		case shipped || file.distributed:
			copied++
		case file.class == classRISCV64 && file.kind == typeObject:
			outputs.Objects++
			if !baseline.isProbe(file) {
				names = append(names, file.path())
			}
		case baseline.isProbe(file):
		case file.class == classForeign:
			v.Counts.Foreign++
			v.Foreign = appendListed(v.Foreign, file, false)
			outputs.foreign = append(outputs.foreign, file)
		case file.class == classOther:
			v.Other = appendListed(v.Other, file, false)
		default:
			outputs.built = append(outputs.built, file)
			names = append(append(names, file.path()), found.links[file.path()]...)
		}
	}
	outputs.listBuilt()
	for _, glob := range expect {
		if !slices.ContainsFunc(names, func(name string) bool { return matches(glob, name) }) {
			v.ExpectedMissing = append(v.ExpectedMissing, glob)
		}
	}
	outputs.judge(madeExecutable, copied)
	return outputs, nil
}

// listBuilt puts primary outputs first, so that a long list keeps them.
func (o *Outputs) listBuilt() {
	slices.SortStableFunc(o.built, func(a, b file) int { return strings.Compare(a.role(), b.role()) })
	v := &o.Verification
	v.Counts.RISCV64 = len(o.built)
	for _, file := range o.built {
		v.RISCV64 = appendListed(v.RISCV64, file, false)
		if file.abi != "" && file.abi != "lp64d" && len(v.ABIWarnings) < maxListed {
			v.ABIWarnings = append(v.ABIWarnings, fmt.Sprintf("%s uses the %s ABI, and distributions use lp64d", file.path(), file.abi))
		}
	}
}

func (o *Outputs) judge(madeExecutable []string, copied int) {
	v := &o.Verification
	switch {
	case len(madeExecutable) > 0:
		o.refuse(protocol.WrongArch, protocol.CauseForeignProgram,
			"the build made %s executable, a program for another machine that came with the source", madeExecutable[0])
	case v.Counts.Foreign > 0:
		o.refuse(protocol.WrongArch, protocol.CauseWrongArch,
			"the build produced code for another machine: %s is %s (%d such files)", v.Foreign[0].Path, v.Foreign[0].Arch, v.Counts.Foreign)
	case len(v.ExpectedMissing) > 0:
		o.refuse(protocol.Unverified, protocol.CauseMissingExpected,
			"the build made no riscv64 file that matches %s", strings.Join(v.ExpectedMissing, ", "))
	case v.Truncated:
		o.refuse(protocol.Unverified, protocol.CauseNoOutput,
			"the outputs could not all be inspected: some are unreadable, or there are over %d files", maxFiles)
	case len(o.built) == 0 && copied > 0:
		o.refuse(protocol.Unverified, protocol.CauseNoOutput,
			"the only compiled files came with the source or the distribution, so they prove nothing")
	case len(o.built) == 0:
		o.refuse(protocol.Unverified, protocol.CauseNoOutput, "the commands succeeded, but made no riscv64 program or library")
	default:
		v.Status, v.Reason = protocol.Verified, fmt.Sprintf("riscv64 outputs: %d, and none for another machine", len(o.built))
	}
}

// RefuseFor holds back outputs that would pass, if there is a reason that only their source shows.
func (o *Outputs) RefuseFor(cause protocol.Cause, reason string) {
	if o.Cause == "" && reason != "" {
		o.refuse(protocol.Unverified, cause, "%s", reason)
	}
}

func (o *Outputs) refuse(status string, cause protocol.Cause, format string, args ...any) {
	o.Cause, o.Verification.Status, o.Verification.Reason = cause, status, fmt.Sprintf(format, args...)
}

// matches compares a glob with as many of the last elements of name as the glob has.
func matches(glob, name string) bool {
	glob = strings.TrimPrefix(path.Clean(glob), "/")
	elements := strings.Split(name, "/")
	tail := elements[max(0, len(elements)-strings.Count(glob, "/")-1):]
	ok, _ := path.Match(glob, strings.Join(tail, "/")) // a malformed glob is reported as missing
	return ok
}

var sideOutput = regexp.MustCompile(`(?i)(^|[/_.-])(tests?|testsuite|examples?|samples?|demos?|bench(marks?)?|fuzz(ing)?)([/_.-]|$)`)

func (f file) role() string {
	if f.folder.Name != protocol.OutputsStage && sideOutput.MatchString(f.name) {
		return "secondary"
	}
	return "primary"
}

func appendListed(list []protocol.Artifact, f file, prebuilt bool) []protocol.Artifact {
	if len(list) >= maxListed {
		return list
	}
	artifact := protocol.Artifact{Path: f.path(), Type: f.kind, Arch: f.arch, ABI: f.abi, Size: f.info.Size(), Prebuilt: prebuilt}
	if f.class == classRISCV64 {
		artifact.Role = f.role()
	}
	if content, err := f.open(); err == nil {
		sum := hash(content)
		artifact.SHA256 = hex.EncodeToString(sum[:])
		content.Close()
	}
	return append(list, artifact)
}
