package recipes

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/protocol"
)

// baseLayer is the layer of an Environment that is no toolchain.
const baseLayer = "base"

// unsettled are the statuses of performance mode that more time, or a cooler board, could change.
var unsettled = []string{
	protocol.OptimizationNotConfirmed, protocol.OptimizationNotMeasured, protocol.OptimizationSkipped, protocol.OptimizationError,
}

// Candidates returns the proofs that could replace a job's build if the environment were unchanged.
func (cache *Cache) Candidates(run protocol.Run, spec protocol.JobSpec, record protocol.JobRecord, now time.Time) []protocol.Proof {
	if spec.Options.Force || run.Health || run.Kind.Aside() {
		return nil
	}
	key, options := cacheKeyOf(record), spec.Options
	answers := func(proof protocol.Proof, inputs string) bool {
		try := proof.Attempt
		return proof.Inputs == inputs && try.Source.Revision == record.Source.Revision && try.Result != nil &&
			(options.Node == "" || options.Node == try.Node) && (options.Core == "" || strings.EqualFold(options.Core, try.Core))
	}
	var proofs []protocol.Proof
	inputs := inputsOf(spec, protocol.VerifierVersion)
	for _, proof := range cache.entry(key).Proofs {
		if spec.DependedOn && proof.Attempt.Installs == "" && proof.Attempt.Unshippable == "" {
			continue // Its node did not say what it installs.
		}
		if answers(proof, inputs) && (ranTests(proof) || options.NoTests) && !slices.Contains(unsettled, proof.Attempt.Optimization) {
			proofs = append(proofs, proof)
		}
	}
	// A failure is carried forward only in the first round: a retry always builds.
	maxAge := time.Duration(run.MaxAgeSeconds) * time.Second
	if last := cache.setbacksOf(key).Last; last != nil && spec.Round == 0 && now.Sub(last.Attempt.FinishedAt) < maxAge &&
		last.Attempt.Cause != protocol.CauseBudget && last.Attempt.Tests != protocol.TestsError &&
		answers(*last, effortOf(spec, protocol.VerifierVersion, protocol.RulesVersion)) {
		proofs = append(proofs, *last)
	}
	return proofs
}

// ranTests reports whether a proof's tests, if it has any, ran to their end.
func ranTests(proof protocol.Proof) bool {
	return proof.Tested && proof.Attempt.Tests != protocol.TestsError && proof.Attempt.Tests != protocol.TestsTimeout
}

// HasPassed reports whether the very build that a node just tried has passed before, and has not failed since.
// Only then does a failure point at the node. A retry is of a job that is known to be in doubt.
func (cache *Cache) HasPassed(spec protocol.JobSpec, record protocol.JobRecord, builtWith protocol.Environment) bool {
	key, inputs := cacheKeyOf(record), inputsOf(spec, protocol.VerifierVersion)
	entry := cache.entry(key)
	lacksPatches := spec.Options.Force && (len(entry.Recipe.Patches) > 0 || entry.RecipeObject != nil)
	if spec.Round > 0 || lacksPatches || cache.setbacksOf(key).Last != nil {
		return false
	}
	return slices.ContainsFunc(entry.Proofs, func(proof protocol.Proof) bool {
		return proof.Attempt.Source.Revision == record.Source.Revision && proof.Inputs == inputs &&
			unchanged(proof.Environment, builtWith)
	})
}

// Effective returns a spec with its run's options and its list entry's merged, as a node gets them.
func Effective(spec protocol.JobSpec) protocol.JobSpec {
	spec.Package.MaxAttempts = cmp.Or(spec.Options.MaxAttempts, spec.Package.MaxAttempts)
	spec.Package.TimeoutSeconds = cmp.Or(spec.Options.TimeoutSeconds, spec.Package.TimeoutSeconds)
	spec.Options.Optimize = spec.Options.Optimize || spec.Package.Optimize
	return spec
}

// inputsOf digests all that a PASS depends on, besides the source and the environment.
func inputsOf(spec protocol.JobSpec, verifier int) string {
	pkg, options := spec.Package, spec.Options
	inputs := map[string]any{
		"verifier": verifier, "name": pkg.Name, "expect": slices.Sorted(slices.Values(pkg.Expect)),
		"recipe": pkg.Recipe, "patches": pkg.Patches, "isa": cmp.Or(options.ISA, "rv64gc"), "image": options.Image,
		"require_tests": options.RequireTests, "no_accel": options.NoAccel, "no_repair": options.NoRepair, "cpu": options.EmulateCPU,
	}
	// An input that the first release lacked enters only when it is set, so that its keys stay the same.
	if Effective(spec).Options.Optimize {
		inputs["workload"] = pkg.Workload
	} else if pkg.Workload != "" {
		inputs["compared_workload"] = pkg.Workload
	}
	if options.Compare != "" && options.Compare != protocol.CompareAuto {
		inputs["compare"] = options.Compare
	}
	if options.TestOn != "" {
		inputs["test_on"] = options.TestOn
	}
	if pkg.Test != "" {
		inputs["test"] = pkg.Test
	}
	if len(pkg.KnownFailures) > 0 {
		inputs["known_failures"] = slices.Sorted(slices.Values(pkg.KnownFailures))
	}
	if len(spec.Supplies) > 0 {
		installed := map[string][2]string{}
		for _, supply := range spec.Supplies {
			installed[supply.Name] = [2]string{supply.Digest, supply.Shipping.Name}
		}
		inputs["depends"] = installed
	}
	return digest(inputs)
}

// effortOf adds all that could make a failed port go better.
func effortOf(spec protocol.JobSpec, verifier, rules int) string {
	pkg, options := Effective(spec).Package, spec.Options
	return digest([]any{
		inputsOf(spec, verifier), rules, options.NoLLM, options.Model, options.JobBudgetUSD, options.JobBudgetTokens,
		pkg.MaxAttempts, pkg.TimeoutSeconds, options.NoTests, options.TestTimeoutSeconds, pkg.Requires,
	})
}

func digest(value any) string {
	data, _ := json.Marshal(value) // All of it came from JSON.
	return kv.Token(string(data))
}

// QueryFor names the toolchains and system packages whose versions decide whether the proofs still hold.
func QueryFor(proofs []protocol.Proof) protocol.EnvironmentQuery {
	toolchains, packages := map[protocol.Toolchain]bool{}, map[string]string{}
	for _, proof := range proofs {
		for layer := range proof.Environment.Layers {
			toolchains[protocol.Toolchain(layer)] = true
		}
		maps.Copy(packages, proof.Environment.Packages)
	}
	delete(toolchains, baseLayer)
	return protocol.EnvironmentQuery{
		Version: protocol.Version, Toolchains: slices.Sorted(maps.Keys(toolchains)), Packages: slices.Sorted(maps.Keys(packages)),
	}
}

// NodeAnswer is what a node would build with today, and the node that said so.
type NodeAnswer struct {
	protocol.Answer
	Node protocol.NodeInfo
}

// Reuse makes a verdict of the first proof that still holds and whose objects are still stored, or returns nil.
func (cache *Cache) Reuse(ctx context.Context, proofs []protocol.Proof, today NodeAnswer, needsOutputs bool) (*protocol.Attempt, error) {
	for _, proof := range proofs {
		if !stillHolds(proof, today) {
			continue
		}
		verdict, err := cache.verdictFrom(ctx, proof)
		if err != nil {
			return nil, err
		}
		if verdict != nil && (!needsOutputs || verdict.Carried || verdict.Objects[protocol.ObjectOutputs].Name != "") {
			return verdict, nil
		}
	}
	return nil, nil
}

// unchanged reports whether all that a build had then is there now, in the same version.
func unchanged(then, now protocol.Environment) bool {
	within := func(then, now map[string]string) bool {
		for name, version := range then {
			if now[name] != version {
				return false
			}
		}
		return true
	}
	return within(then.Layers, now.Layers) && within(then.Packages, now.Packages)
}

func stillHolds(proof protocol.Proof, today NodeAnswer) bool {
	if today.Error != "" || (proof.Attempt.EmulatedBoard && !today.Node.EmulatedBoard) {
		return false
	}
	if proof.Attempt.Status != protocol.StatusPass && proof.Model != today.Node.Model {
		return false
	}
	return unchanged(proof.Environment, today.Environment)
}

// verdictFrom makes a verdict of a proof, without its evicted objects. It returns nil if the result itself has gone.
func (cache *Cache) verdictFrom(ctx context.Context, proof protocol.Proof) (*protocol.Attempt, error) {
	verdict := proof.Attempt
	verdict.From = proof.Job
	verdict.Cached = verdict.Status == protocol.StatusPass
	verdict.Carried = !verdict.Cached
	verdict.StartedAt, verdict.DurationSeconds, verdict.Attempts, verdict.Usage = time.Time{}, 0, 0, protocol.Usage{}
	if stored, err := cache.objects.Whole(ctx, *verdict.Result); !stored {
		return nil, err
	}
	verdict.Objects = map[string]protocol.Object{}
	for kind, object := range proof.Attempt.Objects {
		stored, err := cache.objects.Has(ctx, object)
		if err != nil {
			return nil, err
		}
		if !stored {
			continue
		}
		// An evicted object is done without. A damaged one has been promised, and only a build brings it back.
		if whole, err := cache.objects.Whole(ctx, object); !whole {
			return nil, err
		}
		verdict.Objects[kind] = object
	}
	return &verdict, nil
}
