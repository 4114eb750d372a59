package protocol

// The values of Verification.Status.
const (
	Verified   = "verified"
	WrongArch  = "wrong_arch"
	Unverified = "unverified"
)

// Verification is what inspecting a build's outputs showed.
type Verification struct {
	Status          string     `json:"status"`
	Reason          string     `json:"reason"`
	RISCV64         []Artifact `json:"riscv64"`
	Foreign         []Artifact `json:"foreign"`
	PrebuiltForeign []Artifact `json:"prebuilt_foreign"`
	// Other holds firmware, BPF and wasm outputs, which are neither proof nor foreign.
	Other           []Artifact `json:"other,omitempty"`
	Counts          Counts     `json:"counts"`
	ABIWarnings     []string   `json:"abi_warnings"`
	ExpectedMissing []string   `json:"expected_missing"`
	Examined        int        `json:"examined"`
	Truncated       bool       `json:"truncated"`
	// Loaded is the number of programs that were started on the baseline CPU.
	Loaded int `json:"loaded"`
}

// Counts are the sizes of a Verification's lists before they were cut.
type Counts struct {
	RISCV64         int `json:"riscv64"`
	Foreign         int `json:"foreign"`
	PrebuiltForeign int `json:"prebuilt_foreign"`
}

// Artifact is one compiled file.
type Artifact struct {
	// Path is its place in ObjectOutputs, such as tree/build/libz.so.1.
	Path string `json:"path"`
	// Type is binary, library_shared, library_static or object.
	Type     string `json:"type"`
	Arch     string `json:"arch"`
	ABI      string `json:"abi,omitempty"`
	Size     int64  `json:"size"`
	SHA256   string `json:"sha256"`
	Prebuilt bool   `json:"prebuilt"`
	// Role is primary or secondary.
	Role string `json:"role,omitempty"`
}

// The values of Tests.Status.
const (
	TestsPassed  = "passed"
	TestsFailed  = "failed"
	TestsTimeout = "timeout"
	TestsSkipped = "skipped"
	TestsError   = "error"
)

// Tests is the outcome of a package's own tests.
type Tests struct {
	Status          string  `json:"status"`
	Framework       string  `json:"framework,omitempty"`
	Command         string  `json:"command,omitempty"`
	ExitCode        int     `json:"exit_code"`
	DurationSeconds float64 `json:"duration_seconds"`
	TimeoutSeconds  int     `json:"timeout_seconds,omitempty"`
	OutputTail      string  `json:"output_tail,omitempty"`
	Reason          string  `json:"reason,omitempty"`
	// Counts covers every case, though the list may be cut.
	Counts TestCounts `json:"counts,omitzero"`
	// CaseList is a pointer so that Tests stays comparable, as it was released. Use Cases and SetCases.
	CaseList *[]TestCase `json:"cases,omitempty"`
}

// Cases returns the listed test cases.
func (t Tests) Cases() []TestCase {
	if t.CaseList == nil {
		return nil
	}
	return *t.CaseList
}

// SetCases replaces the listed test cases.
func (t *Tests) SetCases(cases []TestCase) {
	if t.CaseList = nil; len(cases) > 0 {
		t.CaseList = &cases
	}
}

// AddCase lists one more test case.
func (t *Tests) AddCase(c TestCase) { t.SetCases(append(t.Cases(), c)) }
