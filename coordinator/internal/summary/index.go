package summary

import (
	"slices"
	"strings"

	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/protocol"
)

// Index is what it takes to count and filter a run's jobs. It is a list for each field, which is quick to read.
type Index struct {
	Basis Basis `json:"basis"`
	// These have an element for each job. KindOf and MessageOf are places in Kinds and Messages.
	Numbers   []int    `json:"numbers"`
	Names     []string `json:"names"`
	KindOf    []int    `json:"kind_of"`
	MessageOf []int    `json:"message_of"`
	// ByName lists the jobs' places in the order of their names.
	ByName []int `json:"by_name"`

	Kinds    []kind   `json:"kinds"`
	Messages []string `json:"messages"`
	// SecondsLeft is zero when there is nothing to go by.
	SecondsLeft float64 `json:"seconds_left,omitempty"`
}

// kind is what many jobs have in common.
type kind struct {
	Platform protocol.Platform `json:"platform"`
	Target   protocol.Target   `json:"target"`
	Core     string            `json:"core,omitempty"`
	State    string            `json:"state"`
	Done     bool              `json:"done,omitempty"`
	Cause    protocol.Cause    `json:"cause,omitempty"`
	Waiting  string            `json:"waiting,omitempty"`
	Traits   traitSet          `json:"traits,omitempty"`
}

func kindOf(job *protocol.JobRecord) kind {
	id := kv.IdentityOf(*job)
	return kind{id.Platform, id.Target, id.Core, StateOf(*job), job.State == protocol.JobDone, job.Cause, job.Waiting, traitSetOf(job)}
}

func (k kind) column() string {
	return strings.TrimSpace(string(k.Platform) + " / " + string(k.Target) + " " + k.Core)
}

// Indexer makes an Index, one job at a time. Its zero value is ready.
type Indexer struct {
	index                            Index
	kinds                            map[kind]int
	messages                         map[string]int
	built, running, waiting, seconds float64
}

// placeIn returns where a value is in a list, to which it is added if it is new.
func placeIn[T comparable](list *[]T, places map[T]int, value T) int {
	place, found := places[value]
	if !found {
		place, places[value], *list = len(*list), len(*list), append(*list, value)
	}
	return place
}

// Add does not keep the record.
func (b *Indexer) Add(job *protocol.JobRecord) {
	if b.kinds == nil {
		b.kinds, b.messages = map[kind]int{}, map[string]int{}
	}
	x := &b.index
	x.Numbers, x.Names, x.ByName = append(x.Numbers, job.Index), append(x.Names, job.Name), append(x.ByName, len(x.ByName))
	x.KindOf = append(x.KindOf, placeIn(&x.Kinds, b.kinds, kindOf(job)))
	x.MessageOf = append(x.MessageOf, placeIn(&x.Messages, b.messages, job.Message))
	switch {
	case job.State == protocol.JobRunning:
		b.running++
	case job.State != protocol.JobDone:
		b.waiting++
	case job.DurationSeconds > 0:
		b.built, b.seconds = b.built+1, b.seconds+job.DurationSeconds
	}
}

// Index returns the index of the run whose jobs were added.
func (b *Indexer) Index(run protocol.Run) *Index {
	x := b.index
	x.Basis = BasisOf(run)
	slices.SortFunc(x.ByName, func(i, j int) int { return strings.Compare(x.Names[i], x.Names[j]) })
	// The jobs to come are taken to last as long as those built so far, as many at a time as now.
	if b.built > 0 && b.running > 0 {
		x.SecondsLeft = b.seconds / b.built * (b.waiting + b.running/2) / b.running
	}
	return &x
}

// IndexOf returns the index of a run's jobs.
func IndexOf(run protocol.Run, jobs []protocol.JobRecord) *Index {
	var indexer Indexer
	for at := range jobs {
		indexer.Add(&jobs[at])
	}
	return indexer.Index(run)
}
