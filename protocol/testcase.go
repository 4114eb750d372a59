package protocol

// TestCase is the result of one of a package's tests on riscv64.
type TestCase struct {
	Name string `json:"name"`
	// Status is TestsPassed, TestsFailed or TestsSkipped.
	Status  string  `json:"status"`
	Seconds float64 `json:"seconds,omitempty"`
	// Fails says what kind of failure it is. It is empty when no twin could tell.
	Fails string `json:"fails,omitempty"`
	// Output is the end of what a failed case printed, where its runner shows that.
	Output string `json:"output,omitempty"`
}

// The values of TestCase.Fails.
const (
	// FailsOnRISCV passes on the twin, and failed twice on riscv64.
	FailsOnRISCV = "only-riscv"
	// FailsEverywhere fails on the twin too.
	FailsEverywhere = "everywhere"
	// FailsSometimes passed when it was run again.
	FailsSometimes = "flaky"
	// FailsEmulated fails on the twin under qemu-x86_64.
	FailsEmulated = "emulator"
	// FailsKnown is named by the list or the recipe.
	FailsKnown = "known"
)

// TestCounts counts a suite's cases.
type TestCounts struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
	// OnlyRISCV counts the failed cases that pass on the twin.
	OnlyRISCV int `json:"only_riscv"`
}

// CountTests counts cases by their status.
func CountTests(cases []TestCase) TestCounts {
	var counts TestCounts
	for _, c := range cases {
		switch c.Status {
		case TestsPassed:
			counts.Passed++
		case TestsFailed:
			counts.Failed++
		default:
			counts.Skipped++
		}
		if c.Fails == FailsOnRISCV {
			counts.OnlyRISCV++
		}
	}
	return counts
}
