package protocol

import (
	"encoding/json"
	"time"
)

// CacheEntry is the recipe of one project on one platform and target. Its JSON is stored.
type CacheEntry struct {
	Version  int      `json:"version"`
	Project  string   `json:"project"`
	Platform Platform `json:"platform"`
	Target   Target   `json:"target"`
	Name     string   `json:"name"`
	URL      string   `json:"url"`
	Recipe   Recipe   `json:"recipe"`
	// RecipeObject holds the recipe in storage when it is too large for a record.
	RecipeObject *Object `json:"recipe_object,omitempty"`
	// AskedAt is when the job that wrote the entry was asked for; an earlier job never replaces it.
	AskedAt      time.Time `json:"asked_at,omitzero"`
	BuiltAt      time.Time `json:"built_at,omitzero"`
	BuildSeconds float64   `json:"build_seconds,omitempty"`
	// Proofs are the latest verified ports, newest first. An imported entry has none.
	Proofs []Proof `json:"proofs,omitempty"`
	// Tunes are the latest results of performance mode, one per core and revision, newest first.
	Tunes []Tune `json:"tunes,omitempty"`
	// Edition describes Recipe, and History the recipes that it has replaced, newest first.
	Edition Edition   `json:"edition,omitzero"`
	History []Edition `json:"history,omitempty"`
	// HandFixTitles name the hand fixes of Recipe, so that their loss shows if RecipeObject is damaged.
	HandFixTitles []string `json:"hand_fix_titles,omitempty"`
	// Pinned keeps ports and imports from replacing Recipe.
	Pinned bool `json:"pinned,omitempty"`
	// Imported is the entry as another tool wrote it, kept so that an export loses nothing.
	Imported json.RawMessage `json:"imported,omitempty"`
}

// Edition is one state of a stored recipe.
type Edition struct {
	Number int       `json:"number"`
	At     time.Time `json:"at,omitzero"`
	Note   string    `json:"note,omitempty"`
	// Object holds the recipe of an earlier edition.
	Object *Object `json:"object,omitempty"`
}

// CurrentEdition returns Edition, which an import or an entry of the first release lacks.
func (e CacheEntry) CurrentEdition() Edition {
	if e.Edition.Number == 0 {
		return Edition{Number: 1, At: e.BuiltAt}
	}
	return e.Edition
}

// Ref names the entry's current recipe.
func (e CacheEntry) Ref() RecipeRef {
	return RecipeRef{Project: e.Project, Lane: Lane{Platform: e.Platform, Target: e.Target}, Edition: e.CurrentEdition().Number}
}

// RecipeRef names one edition of a stored recipe.
type RecipeRef struct {
	Project string `json:"project"`
	Lane
	Edition int `json:"edition"`
}

// RecipeChange is a person's change to a stored recipe, whose current edition it names. One of its actions is set.
type RecipeChange struct {
	Version int `json:"version"`
	RecipeRef
	Pin        *bool `json:"pin,omitempty"`
	RollBackTo int   `json:"roll_back_to,omitempty"`
	// DropPatch is a Patch.ID.
	DropPatch string `json:"drop_patch,omitempty"`
}

// Proof is a finished job with all that its verdict depended on.
type Proof struct {
	Job     string  `json:"job"`
	Name    string  `json:"name"`
	Attempt Attempt `json:"attempt"`
	// Inputs is a digest of the options, the supplied recipe and the verifier's version.
	Inputs      string      `json:"inputs"`
	Tested      bool        `json:"tested,omitempty"`
	Environment Environment `json:"environment"`
	// Model is the node's fixer, for a failure.
	Model string `json:"model,omitempty"`
}

// Tune is one result of performance mode.
type Tune struct {
	Job           string    `json:"job"`
	Core          string    `json:"core"`
	EmulatedBoard bool      `json:"emulated_board,omitempty"`
	Source        Source    `json:"source"`
	Status        string    `json:"status"`
	Headline      string    `json:"headline"`
	At            time.Time `json:"at"`
	// Result holds the whole Result, and Outputs its ObjectOutputs, until they are evicted.
	Result  Object  `json:"result"`
	Outputs *Object `json:"outputs,omitempty"`
}

// Setbacks is what is remembered against one project on one platform and target.
type Setbacks struct {
	Version int            `json:"version"`
	AskedAt time.Time      `json:"asked_at"`
	Repairs []FailedRepair `json:"repairs,omitempty"`
	// Last is the latest failure, until a pass.
	Last *Proof `json:"last,omitempty"`
}
