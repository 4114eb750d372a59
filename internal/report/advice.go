package report

import (
	"cmp"
	"fmt"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/evidence"
	"github.com/portyard/portyard/protocol"
)

// recommendations are the next steps for the port's verdict, as Markdown.
func recommendations(port Port) []string {
	run, name := port.Job.Run, shellword.Quote(port.Job.Name)
	command := func(format string, args ...any) string { return code("portyard " + fmt.Sprintf(format, args...)) }
	var steps []string
	switch {
	case port.Job.State != protocol.JobDone:
		steps = append(steps, "Finish the run with "+command("run --resume %s", run)+".")
	case port.Result.Status == protocol.StatusPass:
		if port.Job.Target == protocol.TargetQEMU {
			steps = append(steps, "Confirm the port on a board with `--target native`.")
		}
		if len(port.recipe().Patches) > 0 {
			steps = append(steps, "Offer the patches upstream: "+command("patches %s %s", run, name)+" writes them as a `git am` series.")
		}
		if tests := port.tests(); tests.Status == protocol.TestsTimeout {
			steps = append(steps, "Its tests did not end: allow more time with `--test-timeout`.")
		} else if tests.Status == protocol.TestsFailed {
			steps = append(steps, "Look into the tests that failed, and name those that you accept in the entry's `known_failures`.")
		}
		if level := port.Evidence(); level == evidence.None {
			steps = append(steps, "Upgrade the node and port it again, to compare it with an amd64 build.")
		} else if level == protocol.EvidenceLoads {
			steps = append(steps, "For stronger evidence, give the list entry a `test` command or a `workload`.")
		}
		steps = append(steps, "Keep `recipe.json`: "+command("replay")+" repeats the port from it.")
	case port.Result.Cause == protocol.CauseBehavesDifferently:
		steps = append(steps,
			"Do not ship it yet. The usual causes are an unsigned `char`, fused multiply-add, and code that exists only for x86.",
			"Find the cause with "+command("shell %s %s --save", run, name)+", which keeps your edits as patches.",
			"If the difference is intended, name the test in the entry's `known_failures`, or port it with `--compare never`.")
	case port.Result.Cause == protocol.CauseDependencyFailed:
		steps = append(steps, "Mend the entry that the error names. Retrying that entry builds this one too.")
	case port.Result.Cause == protocol.CauseNoBuildSystem:
		steps = append(steps, "Give the list entry a `recipe` with the command that builds it, as in "+
			code(`{"steps": [{"command": "sh build.sh"}]}`)+".")
	case port.Result.Status == protocol.StatusUnverified:
		steps = append(steps, "Check that the default target compiles something. If it does not, give the list entry a `recipe` that does.")
	case port.Result.Status == protocol.StatusTimeout:
		steps = append(steps, "If the log shows steady progress, allow more time: "+command("retry %s --only %s --timeout 4h", run, name)+".")
	case port.Result.Cause.Blame() == protocol.BlameRequest:
		steps = append(steps, "Neither the package nor the node is at fault. Correct what the error names, and run it again.")
	case port.Result.Cause.Blame() == protocol.BlamePackage && port.Result.Recipe == nil:
		steps = append(steps, "Check the entry's `url`, `ref` and `sha256`.")
	case port.Result.Cause.Blame() == protocol.BlamePackage:
		steps = append(steps,
			"Read the whole log with "+command("logs %s %s", run, name)+".",
			"Open a sandbox at the failing step with "+command("shell %s %s --save", run, name)+", which keeps your edits as patches.")
	default:
		steps = append(steps, "The package is not at fault. Check the node with `portyard doctor`, then "+command("retry %s --only %s", run, name)+".")
	}
	for _, concession := range port.recipe().Concessions {
		steps = append(steps, "Review this concession: "+text(concession))
	}
	for _, title := range port.Result.DroppedPatches {
		steps = append(steps, "A stored repair no longer applies, and was dropped: "+text(title))
	}
	for _, warning := range port.Result.Warnings {
		steps = append(steps, "Warning: "+text(warning))
	}
	return steps
}

// recordedError is one failure of a port, with what came of it.
type recordedError struct {
	Category   string         `json:"category"`
	Cause      protocol.Cause `json:"cause"`
	Severity   string         `json:"severity"`
	Message    string         `json:"message"`
	Command    string         `json:"command"`
	LogLine    int            `json:"log_line,omitempty"`
	Resolution string         `json:"resolution"`
}

func errorHistory(port Port) []recordedError {
	history := []recordedError{}
	record := func(failure protocol.Failure, severity, resolution string) {
		history = append(history, recordedError{
			category(failure.Cause), failure.Cause, severity, failure.Message, failure.Command, failure.LogLine, resolution,
		})
	}
	for _, repair := range port.Result.Repairs {
		if repair.Failure.Message == "" {
			continue // It was made from reading the source, before anything failed.
		}
		outcome := "Tried and undone"
		if repair.Kept {
			outcome = "Repaired"
		}
		record(repair.Failure, "medium", fmt.Sprintf("%s (%s %s): %s", outcome, repair.Origin, repair.Name, repair.Summary))
	}
	if failure := port.Result.Failure; failure != nil {
		record(*failure, "high", "Not resolved.")
	} else if !port.Built() && port.Result.Cause != "" {
		record(protocol.Failure{Cause: port.Result.Cause, Message: cmp.Or(port.Job.Message, string(port.Result.Cause))}, "high", "Not resolved.")
	}
	return last(history, 200)
}

// category is Atesor's coarser name for a cause.
func category(cause protocol.Cause) string {
	switch cause {
	case protocol.CauseMissingDep, protocol.CauseUnknownPackage, protocol.CauseGoModule, protocol.CauseCrate, protocol.CauseMissingLibrary:
		return "DEPENDENCY"
	case protocol.CauseMissingTool, protocol.CauseToolchainTooOld:
		return "MISSING_TOOLS"
	case protocol.CauseCompile, protocol.CauseNewerCompiler, protocol.CauseLibc, protocol.CauseBuild:
		return "COMPILATION"
	case protocol.CauseLink:
		return "LINKING"
	case protocol.CauseConfigGuess, protocol.CauseX86Flags, protocol.CauseIntrinsics, protocol.CauseAssembly, protocol.CauseUnsupportedArch,
		protocol.CauseForeignProgram, protocol.CauseWrongArch, protocol.CauseIllegalInstr, protocol.CauseBehavesDifferently:
		return "ARCHITECTURE"
	case protocol.CauseAutotools, protocol.CauseConfigure, protocol.CauseNoBuildSystem, protocol.CausePatch:
		return "CONFIGURATION"
	case protocol.CauseNetwork, protocol.CauseBadSource:
		return "NETWORK"
	case protocol.CauseLLMUnavailable:
		return "RATE_LIMIT"
	case protocol.CauseDiskFull, protocol.CauseOutOfMemory, protocol.CauseResourceLimit:
		return "DISK_SPACE"
	default:
		return "UNKNOWN"
	}
}
