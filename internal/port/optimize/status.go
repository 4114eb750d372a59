package optimize

import (
	"errors"
	"fmt"

	"github.com/portyard/portyard/internal/port/optimize/timing"
	"github.com/portyard/portyard/protocol"
)

// conclude fills in the record's status, from the tunes and from what ended the stage.
func (s *stage) conclude(err error) {
	record := &s.Record
	record.Variants = []protocol.VariantResult{}
	for _, t := range s.tunes {
		record.Variants = append(record.Variants, t.VariantResult)
	}
	end, isResult := errors.AsType[stageResult](err)
	switch {
	case isResult:
	case errors.Is(err, timing.ErrBaselineFails):
		end = stageResult{protocol.OptimizationNotMeasured, err.Error(), `give the list entry a "workload" command that always succeeds`}
	case err != nil && !errors.Is(err, errBudget):
		end = stageResult{status: protocol.OptimizationError, reason: err.Error()}
	case s.onBoard():
		end = s.statusIfMeasured(err)
	default:
		end = s.statusIfChecked(err)
	}
	record.Status, record.Reason, record.Advice = end.status, end.reason, end.advice

	answer := map[string]string{
		protocol.OptimizationAccepted: "YES", protocol.OptimizationNoGain: "NO", protocol.OptimizationNotConfirmed: "NO",
		protocol.OptimizationChecked: "CHECKED", protocol.OptimizationNotMeasured: "NOT MEASURED",
		protocol.OptimizationSkipped: "SKIPPED", protocol.OptimizationError: "ERROR",
	}
	record.Headline = answer[end.status] + ": " + end.reason
	if record.EmulatedBoard {
		record.Headline += " (emulated board: not a hardware result)"
	}
}

var noTune = stageResult{protocol.OptimizationSkipped, "no tune applies to this build on this machine", ""}

func (s *stage) statusIfChecked(outOfTime error) stageResult {
	tried := len(s.tunes) - len(s.withVerdict(protocol.VerdictSkipped))
	end := stageResult{
		protocol.OptimizationChecked,
		fmt.Sprintf("%d of %d tunes passed the gates; QEMU times none", len(s.withVerdict(protocol.VerdictChecked)), len(s.tunes)),
		"run with --target native to time them",
	}
	switch {
	case outOfTime != nil && tried == 0:
		return stageResult{protocol.OptimizationSkipped, outOfTime.Error() + " before any tune was checked", moreBudget}
	case outOfTime != nil:
		s.warn("%v before every tune was checked: %s", outOfTime, moreBudget)
	case len(s.tunes) == 0:
		end.reason, end.advice = "the baseline builds, and no tune applies to it on this CPU",
			"name a board's CPU with --emulate-cpu, or run with --target native"
	}
	return end
}

func (s *stage) statusIfMeasured(outOfTime error) stageResult {
	if accepted := s.Record.AcceptedVariant(); accepted != nil {
		return stageResult{status: protocol.OptimizationAccepted, reason: fmt.Sprintf("%s (%s) takes %s, time ratio %s",
			accepted.Variant.ID, accepted.Variant.Title, accepted.Measurement.Reason, accepted.Measurement.Interval())}
	}
	timed := len(s.withVerdict(protocol.VerdictNoChange, protocol.VerdictSlower))
	unconfirmed, skipped := s.withVerdict(protocol.VerdictNotConfirmed), s.withVerdict(protocol.VerdictSkipped)
	unstable, failed := s.withVerdict(protocol.VerdictUnstable), s.withVerdict(protocol.VerdictFailed)
	switch {
	case len(s.withVerdict(protocol.VerdictFaster)) > 0:
		return stageResult{protocol.OptimizationNotConfirmed, "a tune was faster, but the time budget ran out before its second check", moreBudget}
	case len(unconfirmed) > 0:
		return stageResult{status: protocol.OptimizationNotConfirmed, reason: unconfirmed[0].Variant.ID + " was faster once, but " + unconfirmed[0].Reason}
	case outOfTime != nil:
		return stageResult{protocol.OptimizationNotMeasured, outOfTime.Error(), moreBudget}
	case len(skipped) > 0:
		return stageResult{protocol.OptimizationNotMeasured,
			"no gain was found, but " + skipped[0].Variant.ID + " was left out: " + skipped[0].Reason, moreBudget}
	case len(unstable) > 0:
		return stageResult{protocol.OptimizationNotMeasured, "the timing was unstable: " + unstable[0].Reason,
			"cool the board, and set its governor to performance"}
	case len(s.tunes) == 0:
		return noTune
	case timed > 0:
		return stageResult{status: protocol.OptimizationNoGain, reason: fmt.Sprintf("none of the %d tunes that were timed is faster by over 2%%", timed)}
	case len(failed) > 0:
		return stageResult{protocol.OptimizationNotMeasured, failed[0].Variant.ID + " could not be timed: " + failed[0].Reason,
			"give the list entry a shorter workload, or " + moreBudget}
	case len(s.withVerdict(protocol.VerdictNoEffect)) == len(s.tunes):
		return stageResult{status: protocol.OptimizationNoGain, reason: "no tune changes the code"}
	default:
		return stageResult{status: protocol.OptimizationNotMeasured, reason: "no tune passed the gates"}
	}
}
