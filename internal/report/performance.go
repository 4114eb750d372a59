package report

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/sandbox/machine"
	"github.com/portyard/portyard/protocol"
)

const maxNotes = 30

// writePerformance writes the report's two sections of performance mode, if that ran.
func writePerformance(report *page, port Port) {
	optimization := port.Result.Optimization
	if optimization == nil {
		return
	}
	if profile := port.Result.Machine; profile != nil {
		report.para("## Machine Profile")
		report.block("text", machine.Describe(*profile))
	}
	report.para("## Performance Mode (--optimize)")
	report.bullets(performanceFacts(port, optimization)...)
	if len(optimization.Variants) > 0 {
		report.table([]string{"Tune", "Technique", "Settings", "Result", "Time ratio (95% CI)", "Details"}, each(optimization.Variants, tuneRow))
	}
	writeList(report, "### Warnings", first(optimization.Warnings, maxNotes))
	writeList(report, "### Notes", first(optimization.Notes, maxNotes))
	if workload := optimization.Workload; workload != nil {
		for _, name := range slices.Sorted(maps.Keys(workload.Files)) {
			report.para("### Workload source: %s", text(name))
			report.block("", workload.Files[name])
		}
	}
	note := "A time ratio is the tune's time over the baseline's, so below 1 is faster. Time is measured only on the native target."
	if optimization.EmulatedBoard {
		note += " This board is emulated, so its times say nothing of hardware."
	}
	report.para("%s", note)
}

func performanceFacts(port Port, optimization *protocol.Optimization) []string {
	var facts []string
	add := func(label string, parts ...string) {
		if parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" }); len(parts) > 0 {
			facts = append(facts, field(label, text(strings.Join(parts, "; "))))
		}
	}
	labelled := func(label string, values ...string) string {
		if joined := strings.Join(values, ", "); joined != "" {
			return label + " " + joined
		}
		return ""
	}
	add("Optimized", optimization.Headline)
	add("Result", optimization.Status, optimization.Reason)
	add("Fix", optimization.Advice)
	profile := *cmp.Or(port.Result.Machine, &protocol.Machine{})
	add("Machine", string(optimization.Kind), cmp.Or(optimization.MachineLabel, profile.Label),
		labelled("core", profile.CoreName), labelled("misaligned access", string(profile.Misaligned)))
	if pkg := optimization.Package; pkg != nil {
		add("Package", pkg.Kind, optimization.Language, pkg.BuildSystem, labelled("libraries", pkg.Libraries...), labelled("programs", pkg.Programs...))
	}
	if baseline := optimization.Baseline; baseline != nil {
		add("Baseline", "built in "+plain.Seconds(baseline.BuildSeconds),
			fmt.Sprintf("%d of %d riscv64 artifacts have the verified build's code", baseline.SameCode, baseline.Artifacts))
	}
	if workload := optimization.Workload; workload != nil {
		add("Workload", workload.Description, workload.Mode, labelled("from the", workload.Origin))
	}
	if slowdown, _ := optimization.Slowdown(); slowdown != "" {
		add("Previous revision", slowdown)
	}
	if optimization.DurationSeconds > 0 {
		add("Duration", plain.Seconds(optimization.DurationSeconds)+" of "+plain.Seconds(optimization.BudgetSeconds))
	}
	add("Optimized artifacts", strings.Join(first(optimization.AcceptedArtifacts, maxListed), ", "))
	return facts
}

func tuneRow(tune protocol.VariantResult) []string {
	variant := tune.Variant
	settings := each(slices.Sorted(maps.Keys(variant.Env)), func(name string) string { return name + "=" + variant.Env[name] })
	settings = append(append(settings, variant.Compiler), variant.Flags...)
	details := tune.Reason
	if second := tune.SecondCheck.Interval(); second != "" {
		details += " (second check: " + second + ")"
	}
	return []string{
		text(variant.Label), text(variant.Technique), code(strings.Join(settings, " ")), text(tune.Verdict),
		cmp.Or(tune.Measurement.Interval(), "not timed"), text(details),
	}
}

// addPerformance makes a manifest one of schema 3.
func (p *packer) addPerformance(manifest object) {
	manifest["schema_version"], manifest["machine"], manifest["optimization"] = 3, nil, nil
	if profile := p.port.Result.Machine; profile != nil {
		manifest["machine"] = object{
			"kind": profile.Kind, "emulated_cpu": orNull(profile.EmulatedCPU), "label": profile.Label, "extensions": list(profile.Extensions),
			"vlen": orNull(profile.VLEN), "core_name": orNull(profile.CoreName), "misaligned": profile.Misaligned,
			"kernel": profile.Kernel, "libc": orNull(profile.Libc), "emulated_board": profile.EmulatedBoard,
		}
	}
	optimization := p.port.Result.Optimization
	if optimization == nil {
		return
	}
	artifacts := []object{}
	for _, name := range slices.Sorted(maps.Keys(p.sums)) {
		if top, _, _ := strings.Cut(path.Dir(name), "/"); top == protocol.OutputsOptimized {
			artifacts = append(artifacts, object{"path_in_zip": name, "sha256": p.sums[name]})
		}
	}
	workload := *cmp.Or(optimization.Workload, &protocol.Workload{})
	record := object{
		"status": optimization.Status, "kind": optimization.Kind, "reason": optimization.Reason, "emulated_board": optimization.EmulatedBoard,
		"workload": orNull(workload.Description), "workload_mode": orNull(workload.Mode), "workload_origin": orNull(workload.Origin),
		"accepted": optimization.Accepted, "accepted_label": orNull(optimization.AcceptedLabel), "accepted_ratio": orNull(optimization.AcceptedRatio),
		"accepted_variant": nil, "artifacts": artifacts,
		"variants": each(optimization.Variants, func(tune protocol.VariantResult) object {
			return object{"vid": tune.Variant.ID, "label": tune.Variant.Label,
				"technique": tune.Variant.Technique, "verdict": tune.Verdict, "ratio": tune.Ratio}
		}),
	}
	if accepted := optimization.AcceptedVariant(); accepted != nil {
		record["accepted_variant"] = accepted.Variant
	}
	manifest["optimization"] = record
}
