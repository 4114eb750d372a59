package protocol

import (
	"errors"
	"fmt"
)

// Cause names why a job did not pass.
type Cause string

// Causes that are the package's own.
const (
	CauseBadSource       Cause = "bad-source"
	CauseChecksum        Cause = "checksum-mismatch"
	CauseNoBuildSystem   Cause = "no-build-system"
	CauseMissingDep      Cause = "missing-dependency"
	CauseMissingTool     Cause = "missing-tool"
	CauseUnknownPackage  Cause = "unknown-package"
	CauseConfigGuess     Cause = "stale-config-guess"
	CauseAutotools       Cause = "autotools"
	CauseConfigure       Cause = "configure-error"
	CauseX86Flags        Cause = "x86-flags"
	CauseIntrinsics      Cause = "intrinsics"
	CauseAssembly        Cause = "assembly"
	CauseUnsupportedArch Cause = "unsupported-arch"
	CauseNewerCompiler   Cause = "newer-compiler"
	CauseToolchainTooOld Cause = "toolchain-too-old"
	CauseLibc            Cause = "libc"
	CauseGoModule        Cause = "go-module"
	CauseCrate           Cause = "crate"
	CauseCompile         Cause = "compile-error"
	CauseLink            Cause = "link-error"
	CauseBuild           Cause = "build-error"
	CausePatch           Cause = "patch-failed"
	CauseForeignProgram  Cause = "foreign-program"
	CauseWrongArch       Cause = "wrong-arch"
	CauseNoOutput        Cause = "no-output"
	CauseMissingExpected Cause = "missing-expected"
	CauseMissingLibrary  Cause = "missing-library"
	CauseIllegalInstr    Cause = "illegal-instruction"
	CauseTestsFailed     Cause = "tests-failed"
	CauseOutOfMemory     Cause = "out-of-memory"
	CauseResourceLimit   Cause = "resource-limit"
	CauseTimeout         Cause = "timeout"
	CauseBudget          Cause = "budget-exhausted"
	// CauseBehavesDifferently is a port that builds, and does not behave like its amd64 twin.
	CauseBehavesDifferently Cause = "behaves-differently"
)

// CauseBadRequest is an option, image, toolchain or CPU model that cannot work as it was asked for.
const CauseBadRequest Cause = "bad-request"

// CauseEmulator is a fault of QEMU or of the host-speed layer.
const CauseEmulator Cause = "emulator"

// Causes that are the infrastructure's.
const (
	CauseNetwork        Cause = "network"
	CauseDiskFull       Cause = "disk-full"
	CauseSandbox        Cause = "sandbox"
	CauseImage          Cause = "image-unavailable"
	CauseLLMUnavailable Cause = "llm-unavailable"
	CauseNodeLost       Cause = "node-lost"
	CauseKillsNodes     Cause = "kills-nodes"
	CauseInternal       Cause = "internal"
)

// Causes of a job that never ran to its end.
const (
	CauseParked    Cause = "parked"
	CauseCancelled Cause = "cancelled"
	CauseDeadline  Cause = "deadline"
	CauseNotOnQEMU Cause = "not-passed-on-qemu"
	CauseNoNode    Cause = "no-suitable-node"
	// CauseDependencyFailed is a job that lacks the packages of an entry that it depends on.
	CauseDependencyFailed Cause = "dependency-failed"
)

// Blame says who is at fault. Only the package's failures spend attempts or are remembered.
type Blame string

// The parties to blame.
const (
	BlameNobody         Blame = ""
	BlamePackage        Blame = "package"
	BlameRequest        Blame = "request"
	BlameEmulator       Blame = "emulator"
	BlameInfrastructure Blame = "infrastructure"
)

// Blame returns who is at fault for c.
func (c Cause) Blame() Blame {
	switch c {
	case "", CauseParked, CauseCancelled, CauseDeadline, CauseNotOnQEMU, CauseNoNode, CauseDependencyFailed:
		return BlameNobody
	case CauseBadRequest:
		return BlameRequest
	case CauseEmulator:
		return BlameEmulator
	case CauseNetwork, CauseDiskFull, CauseSandbox, CauseImage, CauseLLMUnavailable, CauseNodeLost, CauseKillsNodes, CauseInternal:
		return BlameInfrastructure
	default:
		return BlamePackage
	}
}

// Error is an error that knows its cause.
type Error struct {
	Cause Cause
	Err   error
}

func (e *Error) Error() string { return e.Err.Error() }

// Unwrap returns the underlying error.
func (e *Error) Unwrap() error { return e.Err }

// Errorf returns a formatted error with the given cause.
func Errorf(cause Cause, format string, args ...any) error {
	return &Error{Cause: cause, Err: fmt.Errorf(format, args...)}
}

// CauseOf returns the cause that err carries, or fallback.
func CauseOf(err error, fallback Cause) Cause {
	if caused, ok := errors.AsType[*Error](err); ok {
		return caused.Cause
	}
	return fallback
}
