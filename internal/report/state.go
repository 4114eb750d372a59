package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/protocol"
)

// object is a JSON object whose shape is Atesor's and that nothing here reads back.
type object = map[string]any

// Phase is a named group of commands, as Atesor's plans hold them.
type Phase struct {
	Name     string   `json:"name"`
	Commands []string `json:"commands"`
}

// AddCommand adds a command to the last phase if that has the name, and else to a new one.
func AddCommand(phases []Phase, name, command string) []Phase {
	if len(phases) == 0 || phases[len(phases)-1].Name != name {
		phases = append(phases, Phase{Name: name})
	}
	current := &phases[len(phases)-1]
	current.Commands = append(current.Commands, command)
	return phases
}

func phasesOf(recipe protocol.Recipe) []Phase {
	phases := []Phase{}
	for _, step := range recipe.Steps {
		phases = AddCommand(phases, string(step.Phase), step.Command)
	}
	return phases
}

// stateFile returns the state JSON. It has every key of Atesor's, so that scripts find what they
// look up; those that describe only Atesor's own agents are empty.
func stateFile(port Port, trace []protocol.Event) ([]byte, error) {
	job, result, recipe, survey := port.Job, port.Result, port.recipe(), port.Result.Survey
	verification := port.verification()
	started := cmp.Or(job.StartedAt, port.ended()).UTC()
	buildSystem := object{"type": cmp.Or(recipe.BuildSystem, survey.BuildSystem, "unknown"), "module_dir": recipe.Dir}
	dependencies := object{"build_tools": buildTools(port), "system_packages": list(recipe.Packages), "declared": list(survey.Dependencies)}
	findings := each(survey.Findings, func(finding protocol.Finding) object {
		return object{"file": finding.File, "line": finding.Line, "code_snippet": finding.Snippet, "arch_type": finding.Kind, "severity": finding.Severity}
	})
	history := errorHistory(port)
	state := object{
		"schema_version": protocol.Version, "run": job.Run, "platform": job.Platform, "target": job.Target,
		"status": result.Status, "cause": result.Cause, "cached": job.Cached, "node": result.Node,
		"source": result.Source, "environment": result.Environment, "recipe": result.Recipe,
		"phase_times": list(result.Phases), "concessions": list(recipe.Concessions), "warnings": list(result.Warnings),
		"evidence": result.Evidence, "twin": result.Twin,

		"repo_url": port.url(), "repo_name": job.Name, "repo_path": port.sourceRoot(), "repo_tree": "",
		"task_plan": nil, "current_phase": currentPhase(port, trace),
		"package_analysis": object{
			"purpose": survey.Purpose, "language": survey.Language, "build_system": survey.BuildSystem,
			"dependencies": list(survey.Dependencies), "expected_artifacts": list(slices.Concat(port.Spec.Package.Expect, survey.Outputs)),
		},
		"build_system_info": buildSystem, "build_plan": buildPlan(port), "build_status": port.buildStatus(),
		"tests_run": port.tests().Command != "", "dependencies": dependencies, "arch_specific_code": findings,
		"attempt_count": job.Attempts, "max_attempts": cmp.Or(port.Spec.Options.MaxAttempts, port.Spec.Package.MaxAttempts, defaultMaxAttempts),
		"last_successful_phase": lastSuccessfulPhase(port),
		"last_error":            nil, "last_error_category": nil, "last_error_severity": nil,
		"error_history": history, "fixes_attempted": each(result.Repairs, attemptedFix),
		"api_calls_made": job.Usage.Calls, "api_cost_usd": job.Usage.CostUSD,
		"api_tokens_in": job.Usage.TokensIn, "api_tokens_out": job.Usage.TokensOut,
		"scripted_ops_count": countCommands(trace), "execution_start_time": started,
		"context_cache": object{}, "file_content_cache": object{}, "command_results_cache": object{},
		"scout_build_system_result": buildSystem, "scout_deps_result": dependencies, "scout_arch_issues_result": findings,
		"subgraph_outcome": nil, "messages": []string{}, "current_agent": nil,
		"patches_generated": each(recipe.Patches, func(patch protocol.Patch) string { return patch.Diff }),
		"porting_recipe":    nil,
		"build_artifacts":   port.artifacts(verification.RISCV64), "curated_artifacts": port.artifacts(curated(verification.RISCV64)),
		"artifact_verification": fullVerification(port), "package_tests": testsRecord(port.tests(), true),
		"optimize_requested": port.optimizeRequested(), "emulate_cpu": orNull(port.Spec.Options.EmulateCPU), "cached_recipe": nil,
		"machine_profile": result.Machine, "optimization": result.Optimization,
		"audit_trail": each(last(trace, 2000), auditEvent), "created_at": started, "last_updated": port.ended().UTC(),
	}
	if port.Built() {
		state["porting_recipe"] = string(Guide(port))
	} else if len(history) > 0 {
		final := history[len(history)-1]
		state["last_error"], state["last_error_category"], state["last_error_severity"] = final.Message, final.Category, final.Severity
	}
	if job.Cached {
		state["cached_recipe"] = object{
			"repo_url": port.url(), "build_system": recipe.BuildSystem, "sandbox": SandboxKey(port.Job.Platform, port.Job.Target),
			"last_built": result.StartedAt, "build_plan": buildPlan(port), "dependencies": list(recipe.Packages),
		}
	}
	return Indented(state)
}

const defaultMaxAttempts = 5

func (p Port) optimizeRequested() bool {
	return p.Spec.Options.Optimize || p.Spec.Package.Optimize || p.Result.Optimization != nil
}

func buildPlan(port Port) object {
	if port.Result.Recipe == nil {
		return nil
	}
	return object{"build_system": port.recipe().BuildSystem, "phases": phasesOf(port.recipe())}
}

func currentPhase(port Port, trace []protocol.Event) string {
	if port.Built() {
		return "done"
	}
	for _, event := range slices.Backward(trace) {
		if event.Kind == protocol.EventPhase {
			return event.Name
		}
	}
	return "initialization"
}

// lastSuccessfulPhase counts the plan's phases that ran to their end.
func lastSuccessfulPhase(port Port) int {
	phases, failure := phasesOf(port.recipe()), port.Result.Failure
	if port.Built() || port.Result.Verification != nil {
		return len(phases)
	}
	return max(0, slices.IndexFunc(phases, func(phase Phase) bool { return failure != nil && phase.Name == string(failure.Phase) }))
}

func attemptedFix(repair protocol.Repair) object {
	return object{
		"error_category": category(repair.Failure.Cause), "strategy": repair.Summary, "success": repair.Kept,
		"origin": repair.Origin, "name": repair.Name,
	}
}

func auditEvent(event protocol.Event) object {
	data := object{"name": event.Name, "text": plain.Cut(event.Text, 2000), "seconds": event.Seconds}
	if event.Kind == protocol.EventCommand {
		data["exit_code"] = event.ExitCode
	}
	if call := event.LLM; call != nil {
		data["call"], data["role"], data["model"] = call.ID, call.Role, call.Model
	}
	return object{"timestamp": event.Time.UTC().Format(time.RFC3339Nano), "event": event.Kind, "data": data}
}

// artifactRecord is an artifact as the state file and the manifest list it.
type artifactRecord struct {
	Path     string  `json:"path"`
	Type     string  `json:"type"`
	Arch     string  `json:"arch"`
	ABI      *string `json:"abi"`
	Size     int64   `json:"size"`
	Prebuilt bool    `json:"prebuilt"`
	Role     string  `json:"role,omitempty"`
	SHA256   string  `json:"sha256,omitempty"`
}

func (p Port) artifact(artifact protocol.Artifact) artifactRecord {
	return artifactRecord{
		p.SandboxPath(artifact.Path), artifact.Type, artifact.Arch, orNull(artifact.ABI),
		artifact.Size, artifact.Prebuilt, artifact.Role, artifact.SHA256,
	}
}

func (p Port) artifacts(artifacts []protocol.Artifact) []artifactRecord {
	return each(first(artifacts, 200), p.artifact)
}

func curated(artifacts []protocol.Artifact) []protocol.Artifact {
	return slices.DeleteFunc(slices.Clone(artifacts), func(artifact protocol.Artifact) bool { return artifact.Role == "" })
}

func briefVerification(port Port) object {
	verification := port.verification()
	return object{
		"status": verification.Status, "verified": port.Result.Status == protocol.StatusPass, "reason": verification.Reason,
		"source_commit": orNull(port.Result.Source.CommitOrRevision()), "counts": verification.Counts,
		"abi_warnings": list(verification.ABIWarnings), "expected_missing": list(verification.ExpectedMissing),
		"truncated": verification.Truncated, "scan_error": nil, "loaded": verification.Loaded,
	}
}

func fullVerification(port Port) object {
	verification, record := port.verification(), briefVerification(port)
	record["riscv64"], record["foreign"] = port.artifacts(verification.RISCV64), port.artifacts(verification.Foreign)
	record["prebuilt_foreign"], record["other"] = port.artifacts(verification.PrebuiltForeign), port.artifacts(verification.Other)
	record["examined"] = verification.Examined
	return record
}

func testsRecord(tests protocol.Tests, withOutput bool) object {
	record := object{
		"status": tests.Status, "reason": orNull(tests.Reason), "framework": orNull(tests.Framework), "command": orNull(tests.Command),
		"exit_code": nil, "duration_seconds": nil, "counts": tests.Counts,
	}
	if tests.Command != "" {
		record["exit_code"], record["duration_seconds"] = tests.ExitCode, tests.DurationSeconds
		if withOutput {
			record["timeout_seconds"], record["output_tail"] = tests.TimeoutSeconds, plain.Tail(tests.OutputTail, 3000)
			record["cases"] = list(tests.Cases())
		}
	}
	return record
}
