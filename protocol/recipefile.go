package protocol

// RecipeFile is recipe.json: a recipe with all else that repeating the port takes.
type RecipeFile struct {
	Version  int      `json:"version"`
	Name     string   `json:"name"`
	Source   Source   `json:"source"`
	Platform Platform `json:"platform"`
	Target   Target   `json:"target"`
	// Status is the verdict that the recipe earned, and Environment where it did.
	Status      Status      `json:"status"`
	Environment Environment `json:"environment,omitzero"`
	SourceEpoch int64       `json:"source_epoch,omitempty"`
	Expect      []string    `json:"expect,omitempty"`
	ISA         string      `json:"isa,omitempty"`
	// Depends names the entries that it was built against, which Run holds.
	Depends []string `json:"depends,omitempty"`
	Run     string   `json:"run,omitempty"`
	// Image is the user's own image, if the port was given one.
	Image  string `json:"image,omitempty"`
	Recipe Recipe `json:"recipe"`
}
