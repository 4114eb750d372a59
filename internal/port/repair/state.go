package repair

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/repair/rules"
	"github.com/portyard/portyard/protocol"
)

// state is a recipe that has been built.
type state struct {
	parent *state
	recipe protocol.Recipe
	trial  Trial
	// log is the configure tool's own, read while the tree was there.
	log string
	// refusal is why a rule that knows the failure will not repair it.
	refusal *protocol.Failure
	// anchor is the last state on the way here that made progress, and detour the edits since.
	anchor *state
	detour int
	// fresh marks the first state of another build system. Errors before it are not compared.
	fresh bool
	// repair is the index of the edit that led here.
	repair int
	learn  bool
}

func (l *loop) newState(parent *state, recipe protocol.Recipe, trial Trial) *state {
	s := &state{parent: parent, recipe: recipe, trial: trial}
	l.latest = s
	if !s.passed() {
		s.log = rules.ConfigureLog(trial.Dir, recipe)
	}
	s.anchor = s
	if parent != nil && !s.beyond(parent.anchor) && !s.tradesError(parent.anchor) {
		s.anchor, s.detour = parent.anchor, parent.detour+1
	}
	return s
}

func (s *state) restart() { s.anchor, s.detour, s.fresh = s, 0, true }

func (s *state) passed() bool { return s.trial.Failure == nil }

func (s *state) advanced() bool { return s.anchor == s }

// promising reports whether the search should go on from s.
func (s *state) promising() bool {
	return s.advanced() || s.detour <= maxDetour && (s.isNew() || s.uncovers())
}

// uncovers reports whether s is back at the error of two edits ago, which the one between them only hid.
func (s *state) uncovers() bool {
	hidden := s.parent.parent
	return hidden != nil && !s.parent.fresh && s.parent.isNew() && s.stage() == stageBuild && s.errorKey() == hidden.errorKey()
}

// continues reports whether s follows from other by progress within one plan.
func (s *state) continues(other *state) bool { return !s.fresh && s.parent.anchor == other }

// The stages that a build can reach.
const (
	stageSetUp = iota
	stageNothingBuilt
	stagePrepare
	stageConfigure
	stageBuild
	stageVerify
	stageDiffers
	stageTestsFail
	stagePassed
)

func (s *state) stage() int {
	switch {
	case s.passed():
		return stagePassed
	case s.trial.Failure.Cause == protocol.CauseBehavesDifferently:
		return stageDiffers
	case s.trial.Tests != nil:
		return stageTestsFail
	case s.trial.Step < 0:
		return stageSetUp
	case s.trial.Failure.Cause == protocol.CauseNoOutput:
		// All steps succeeded but built nothing, which ranks below a failed step.
		return stageNothingBuilt
	case s.trial.Step >= len(s.recipe.Steps):
		return stageVerify
	}
	switch s.recipe.Steps[s.trial.Step].Phase {
	case protocol.PhasePrepare:
		return stagePrepare
	case protocol.PhaseConfigure:
		return stageConfigure
	default:
		return stageBuild
	}
}

// objectNoise is how far the object counts of two parallel builds can differ by chance.
func objectNoise(objects int) int { return 4 + objects/5 }

// beyond reports whether s measurably got further than other.
func (s *state) beyond(other *state) bool {
	if s.stage() != other.stage() || s.passed() {
		return s.stage() > other.stage()
	}
	if s.stage() >= stageDiffers {
		// Some faults must be gone, and none be new.
		return len(s.trial.Faults) < len(other.trial.Faults) && len(without(s.trial.Faults, other.trial.Faults)) == 0
	}
	if s.stage() == stageConfigure {
		return checksMade(s.trial.Output) > checksMade(other.trial.Output)
	}
	return s.trial.Objects > other.trial.Objects+objectNoise(other.trial.Objects)
}

// tradesError reports whether s has traded other's error for a new one without losing ground.
func (s *state) tradesError(other *state) bool {
	if s.stage() != other.stage() || s.stage() >= stageDiffers || !s.isNew() {
		return false
	}
	if s.stage() == stageConfigure {
		// A search that fails repeats its checks in each place where it looks.
		return !other.beyond(s) || distinctChecks(s.trial.Output) > distinctChecks(other.trial.Output)
	}
	// Parallel jobs report their errors in any order.
	persists := s.trial.Failure.Message != other.trial.Failure.Message && strings.Contains(s.trial.Output, other.trial.Failure.Message)
	return !persists && s.trial.Objects >= other.trial.Objects-objectNoise(other.trial.Objects)
}

// isNew reports whether no state on the way to s had its error, which is how loops are detected.
func (s *state) isNew() bool {
	if s.trial.Step < 0 && s.parent.trial.Step >= 0 {
		return false // the edit's own patch or package is at fault
	}
	for earlier := s.parent; earlier != nil; earlier = earlier.parent {
		if earlier.errorKey() == s.errorKey() {
			return false
		}
		if earlier.fresh {
			break
		}
	}
	return true
}

var citedFile = regexp.MustCompile(`^\S*?([\w.+-]+):\d+`)

// errorKey is the signature and the cited file, so that one error in two files counts as two.
func (s *state) errorKey() string {
	key := s.trial.Failure.Signature
	if match := citedFile.FindStringSubmatch(s.trial.Failure.Message); match != nil {
		key += " " + match[1]
	}
	// One message of configure may stand for each of several reasons why its last probe fails.
	if probe := probeError.FindStringSubmatch(rules.LastProbe(s.log)); probe != nil && s.stage() == stageConfigure {
		key += " " + probe[1]
	}
	return key
}

var probeError = regexp.MustCompile(`(?m)^conftest\.\w+:\d+:\d+: (?:fatal )?error: (.*)`)

var check = regexp.MustCompile(`(?m)^(?:[Cc]hecking |-- (?:Found|Looking|Performing|Check)|.* found: YES)`)

func checksMade(output string) int { return len(check.FindAllStringIndex(output, -1)) }

var checkSubject = regexp.MustCompile(`(?m)^[Cc]hecking .*?\.\.\.`)

func distinctChecks(output string) int {
	return len(slices.Compact(slices.Sorted(slices.Values(checkSubject.FindAllString(output, -1)))))
}

// digest identifies what a recipe does, whatever its patches and concessions are called.
func digest(recipe protocol.Recipe) string {
	recipe = recipe.Clone()
	recipe.Concessions, recipe.Platform, recipe.Twin, recipe.RulesVersion = nil, "", nil, 0
	slices.Sort(recipe.Packages)
	for i, patch := range recipe.Patches {
		recipe.Patches[i] = protocol.Patch{Diff: patch.Diff}
	}
	text, _ := json.Marshal(recipe) // plain data
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
