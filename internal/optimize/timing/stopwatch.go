package timing

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// StopwatchSource is the C program that takes a Sample. It runs beside the workload, so that neither
// a container engine nor a network is part of any time.
//
//go:embed c/stopwatch.c
var StopwatchSource string

// StatusTimedOut is the Status of a run that the stopwatch ended.
const StatusTimedOut = -1

// The values of Run.CPU besides a number.
const (
	AnyCPU = "any"
	// LastCPU is the one that takes the fewest interrupts.
	LastCPU = "last"
)

// Run is one use of the stopwatch.
type Run struct {
	Command string
	CPU     string
	Limit   time.Duration
	Padding int
	// Folder receives the files stdout and stderr.
	Folder string
}

// Arguments returns the stopwatch's command line, without its name.
func (r Run) Arguments() []string {
	return []string{r.CPU, strconv.Itoa(max(1, int(r.Limit.Seconds()))), strconv.Itoa(r.Padding), r.Folder, r.Command}
}

// Sample is one run of a workload.
type Sample struct {
	Status int
	// Wall is the elapsed time, and CPU that of all its processes, in seconds.
	Wall, CPU float64
	// KHz and Celsius are read as the run ends, and are zero without a sensor.
	KHz, Celsius float64
}

// ParseSample reads the stopwatch's line, which may follow an emulator's notices.
func ParseSample(output string) (Sample, error) {
	var s Sample
	_, line, _ := strings.Cut("\n"+output, "\nstopwatch ")
	if _, err := fmt.Sscan(line, &s.Status, &s.Wall, &s.CPU, &s.KHz, &s.Celsius); err != nil {
		return s, fmt.Errorf("the stopwatch gave no time: %.300q", output)
	}
	return s, nil
}
