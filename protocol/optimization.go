package protocol

// Optimization is the record of performance mode.
type Optimization struct {
	Status   string `json:"status"`
	Headline string `json:"headline"`
	Reason   string `json:"reason"`
}
