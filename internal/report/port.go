// Package report renders the files that people and scripts read: each package's guide, report, logs
// and zip, and each run's folder. All of it comes from stored records and objects, so that any
// machine renders the same files.
package report

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/portyard/portyard/protocol"
)

// Store is where results and their objects come from.
type Store interface {
	Result(ctx context.Context, job protocol.JobRecord) (protocol.Result, error)
	Open(ctx context.Context, object protocol.Object) (io.ReadCloser, error)
}

// Port is one job with its result.
type Port struct {
	// Job is its record. For a job that was cut short, Job.Attempt is the try that Result describes.
	Job    protocol.JobRecord
	Spec   protocol.JobSpec
	Result protocol.Result
	// Label tells the port from others of its package in the same run and workspace. The first has none.
	Label string
}

// Load reads a job's result. The spec adds what was asked for, and may be zero.
func Load(ctx context.Context, store Store, job protocol.JobRecord, spec protocol.JobSpec) (Port, error) {
	result, err := store.Result(ctx, job)
	if err != nil {
		return Port{}, fmt.Errorf("read the result of %s: %w", job.Name, err)
	}
	job.Attempt = job.LastTry()
	// A cached result may have been built under another name.
	result.Name, result.Twin = job.Name, shownTwin(result.Twin)
	if job.State == protocol.JobDone {
		result.Status, result.Cause = job.Status, job.Cause
	}
	return Port{Job: job, Spec: spec, Result: result}, nil
}

// HasFiles reports whether a job has anything to show: a verdict, or a try that was cut short.
func HasFiles(job protocol.JobRecord) bool {
	if job.State != protocol.JobDone {
		return len(job.Earlier) > 0
	}
	return job.Status != protocol.StatusSkipped || job.Result != nil
}

// Built reports whether the build commands succeeded, which Atesor calls SUCCESS.
func (p Port) Built() bool {
	return p.Result.Status == protocol.StatusPass || p.Result.Status == protocol.StatusUnverified
}

func (p Port) interrupted() bool {
	return p.Job.State != protocol.JobDone || p.Result.Status == protocol.StatusSkipped
}

// reused reports whether another job's result stands in for this one.
func (p Port) reused() bool { return p.Job.Cached || p.Job.Carried }

// buildStatus is the verdict in Atesor's words.
func (p Port) buildStatus() string {
	switch {
	case p.Built():
		return "SUCCESS"
	case p.interrupted():
		return "INTERRUPTED"
	default:
		return "FAILED"
	}
}

func (p Port) recipe() protocol.Recipe { return *cmp.Or(p.Result.Recipe, &protocol.Recipe{}) }

func (p Port) verification() protocol.Verification {
	unreached := protocol.Verification{Status: protocol.Unverified, Reason: "the port did not reach verification"}
	return *cmp.Or(p.Result.Verification, &unreached)
}

func (p Port) tests() protocol.Tests {
	switch {
	case p.Result.Tests != nil:
		return *p.Result.Tests
	case p.Built():
		return protocol.Tests{Status: protocol.TestsSkipped, Reason: "tests were not asked for"}
	default:
		return protocol.Tests{Status: protocol.TestsSkipped, Reason: "there was no build to test"}
	}
}

func (p Port) url() string { return cmp.Or(p.Job.URL, p.Result.Source.URL) }

var notInFileName = regexp.MustCompile(`[^A-Za-z0-9._+~-]+`)

func fileName(text string) string {
	name := strings.TrimLeft(notInFileName.ReplaceAllString(text, "-"), ".-")
	return cmp.Or(name[:min(len(name), 128)], "package")
}

func (p Port) name() string { return fileName(p.Job.Name) }

// stem starts the names of the port's files in a workspace.
func (p Port) stem() string {
	if p.Label == "" {
		return p.name()
	}
	return p.name() + "@" + p.Label
}

// Where names a job's platform, with its target and core unless they are the usual ones.
func Where(job protocol.JobRecord) string {
	where := platformName(job)
	if job.WantCore != "" {
		where += "-" + job.WantCore
	}
	return fileName(where)
}

func platformName(job protocol.JobRecord) string {
	if job.Target == protocol.TargetNative {
		return string(job.Platform) + "-native"
	}
	return string(job.Platform)
}

// slug names a job's files in its run's folder.
func slug(job protocol.JobRecord) string { return fileName(job.Name) + "@" + Where(job) }

// SandboxKey is Atesor's name for a platform and target.
func SandboxKey(platform protocol.Platform, target protocol.Target) string {
	if target == protocol.TargetNative {
		return string(platform) + "-riscv64-native"
	}
	return string(platform) + "-riscv64"
}

// runZone is the submitter's zone, as the run's id records it.
func runZone(id string) *time.Location {
	const layout = "20060102-150405-0700"
	at, err := time.Parse(layout, id[:min(len(id), len(layout))])
	if err != nil {
		return time.UTC
	}
	_, offset := at.Zone()
	return time.FixedZone("", offset)
}

func (p Port) local(at time.Time) time.Time { return at.In(runZone(p.Job.Run)) }

// ended is when the try ended, in the run's zone.
func (p Port) ended() time.Time {
	return p.local(cmp.Or(p.Job.FinishedAt, p.Job.StartedAt, p.Result.StartedAt, p.Spec.AskedAt))
}

// stamp dates the names of a try's files in a workspace.
func (p Port) stamp() string { return p.ended().Format("20060102_150405") }

// identity differs between any two tries.
func (p Port) identity() string {
	return fmt.Sprintf("portyard %s round %d %s %s", p.Job.ID, p.Job.Round, p.Result.Status, p.ended().UTC().Format(time.RFC3339Nano))
}

// object returns one of the result's objects.
func (p Port) object(name string) (protocol.Object, bool) {
	if object, ok := p.Job.Objects[name]; ok {
		return object, true
	}
	object, ok := p.Result.Objects[name]
	return object, ok
}
