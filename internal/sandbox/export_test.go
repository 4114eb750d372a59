package sandbox

import "time"

// SetStallLimit shortens the wait for a stalled download, for all boxes of the box's pool.
func SetStallLimit(box Box, limit time.Duration) { box.(*container).engine.StallLimit = limit }
