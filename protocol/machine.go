package protocol

// Machine is a probed RISC-V machine, real or emulated.
type Machine struct {
	Kind       Target   `json:"kind"`
	Label      string   `json:"label"`
	Extensions []string `json:"extensions"`
	CoreName   string   `json:"core_name"`
	Cores      int      `json:"cores"`
	MemKiB     int64    `json:"mem_kib"`
}
