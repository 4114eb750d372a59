package coordinator

// Retention's steps, for the tests that run a whole fleet.
var (
	FindUses  = (*Coordinator).findUses
	DeleteRun = (*Coordinator).deleteRun
)
