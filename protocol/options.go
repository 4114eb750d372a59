package protocol

import (
	"cmp"
	"math"
	"regexp"
	"slices"

	"github.com/portyard/portyard/internal/isa"
)

var (
	cpuModelForm = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.,=+-]{0,511}$`)
	imageForm    = regexp.MustCompile(`^[A-Za-z0-9][\w.:/@-]{0,400}$`)
)

// Check refuses options that no node could act on. Its error has CauseBadRequest, and names the command's flag.
func (o Options) Check() error {
	bad := func(format string, args ...any) error { return Errorf(CauseBadRequest, format, args...) }
	isAmount := func(amount float64) bool { return amount >= 0 && !math.IsInf(amount, 0) }
	switch {
	case o.MaxAttempts < 0:
		return bad("--max-attempts cannot be negative")
	case min(o.TimeoutSeconds, o.TestTimeoutSeconds, o.OptimizeBudgetSeconds) < 0:
		return bad("a time limit cannot be negative")
	case !isAmount(o.JobBudgetUSD) || !isAmount(o.RunBudgetUSD) || o.JobBudgetTokens < 0 || o.RunBudgetTokens < 0:
		return bad("a budget must be a number above zero")
	case o.NoTests && o.RequireTests:
		return bad("--no-tests and --require-tests contradict each other: drop one")
	case !slices.Contains([]string{"", CompareAuto, CompareAlways, CompareNever}, o.Compare):
		return bad("--compare takes auto, always or never, not %.80q", o.Compare)
	case o.TestOn != "" && o.TestOn != TargetNative:
		return bad("--test-on takes native, not %.80q", o.TestOn)
	case o.NoRepair && o.Model != "":
		return bad("--no-repair and --model contradict each other: drop one")
	case o.NoLLM && o.Model != "":
		return bad("--no-llm and --model contradict each other: drop one")
	case o.EmulateCPU != "" && !cpuModelForm.MatchString(o.EmulateCPU):
		return bad("--emulate-cpu %.80q is not a QEMU CPU model: write it as rv64,zba=true, in at most 512 characters",
			o.EmulateCPU)
	case o.Image != "" && !imageForm.MatchString(o.Image):
		return bad("--image %.80q is not the name of an image: write it as NAME or NAME:TAG", o.Image)
	}
	if _, err := isa.Parse(cmp.Or(o.ISA, isa.Default)); err != nil {
		return bad("--isa %w", err)
	}
	return nil
}
