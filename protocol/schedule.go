package protocol

import "time"

// Schedule starts a run of a list at set times.
type Schedule struct {
	Version  int    `json:"version"`
	Name     string `json:"name"`
	Cron     string `json:"cron"`
	TimeZone string `json:"timezone"`
	// List is a path on the coordinator's host or a bundled name, and is read at every firing.
	List   string   `json:"list"`
	Only   []string `json:"only,omitempty"`
	Groups []string `json:"groups,omitempty"`
	Tags   []string `json:"tags,omitempty"`
	Langs  []string `json:"langs,omitempty"`
	// Settings are those of each run, but for its name, list, priority and deadline.
	Settings RunSettings `json:"settings"`
	// Deadline is a length such as 6h, or a time of day such as 07:00.
	Deadline string `json:"deadline,omitempty"`
	// Publish, if set, has the coordinator publish each finished run.
	Publish *Publishing `json:"publish,omitempty"`

	// ID tells a schedule from an earlier one of the same name.
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	// Done is the zone's clock reading, written as UTC, up to which no firing is owed.
	Done    time.Time `json:"done"`
	LastRun string    `json:"last_run,omitempty"`
	// Problem is why the firing that is due has not happened.
	Problem string `json:"problem,omitempty"`
	// Next is when it fires next. It is not stored.
	Next time.Time `json:"next,omitzero"`
}
