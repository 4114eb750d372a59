package coordinator

import (
	"encoding/json"
	"flag"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/portyard/portyard/protocol"
)

// jobModel drives one record through every transition, in any order, as late and repeated messages would.
type jobModel struct {
	config   Config
	attached bool
	spec     protocol.JobSpec
	record   protocol.JobRecord
	now      time.Time
	// grants are all the claims that were ever given, and results counts each round's verdicts.
	grants  []protocol.JobRecord
	results map[int]int
	// tries counts the claims that ended, and blamed those of this round that ended in a fault.
	tries, blamed int
	// verdict is the last status other than SKIPPED that a round ended with.
	verdict protocol.Status
}

var endingCauses = []protocol.Cause{
	"", protocol.CauseCompile, protocol.CauseOutOfMemory, protocol.CauseEmulator,
	protocol.CauseNetwork, protocol.CauseImage, protocol.CauseNodeLost, protocol.CauseCancelled,
}

func (m *jobModel) move(t *rapid.T, next protocol.JobRecord, err error) {
	before := m.record
	if err != nil {
		return
	}
	if before.State == protocol.JobDone && next.Round == before.Round {
		t.Fatalf("a finished job changed: %+v", next)
	}
	if next.Fence < before.Fence || next.Spent.CostUSD < before.Spent.CostUSD {
		t.Fatalf("the fence or the spending fell: %+v", next)
	}
	if next.Round == before.Round && before.Source.Revision != "" && next.Source != before.Source && !next.Restored {
		t.Fatalf("the source changed within a round: %+v", next)
	}
	if next.State == protocol.JobDone {
		m.results[next.Round]++
		if next.Status == protocol.StatusSkipped && m.verdict != "" {
			t.Fatalf("a stopped retry erased the verdict %s: %+v", m.verdict, next)
		} else if next.Status != protocol.StatusSkipped {
			m.verdict = next.Status
		}
	}
	// A restart keeps only what is stored.
	stored, _ := json.Marshal(next)
	m.record = protocol.JobRecord{}
	if err := json.Unmarshal(stored, &m.record); err != nil || !reflect.DeepEqual(m.record, next) {
		t.Fatalf("the record does not survive storage: %v\n%+v\n%+v", err, next, m.record)
	}
	m.now = m.now.Add(time.Second)
}

func (m *jobModel) Queue(t *rapid.T) {
	next, err := queued(m.record, protocol.Source{Revision: rapid.SampledFrom([]string{"r1", "r2"}).Draw(t, "revision")})
	m.move(t, next, err)
}

func (m *jobModel) Decide(t *rapid.T) {
	if rapid.IntRange(0, 3).Draw(t, "rarely") > 0 {
		return
	}
	next, err := decided(m.record, stopped(protocol.CauseCancelled), m.now)
	m.move(t, next, err)
}

func (m *jobModel) Claim(t *rapid.T) {
	node := protocol.NodeInfo{Name: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "node")}
	next, err := claimed(m.record, node, protocol.Claim{ID: "claim"}, m.now)
	if err == nil {
		m.grants = append(m.grants, next)
	}
	m.move(t, next, err)
}

func (m *jobModel) Spend(t *rapid.T) {
	if m.record.State != protocol.JobRunning {
		return
	}
	total := protocol.Usage{CostUSD: float64(rapid.IntRange(0, 5).Draw(t, "dollars"))}
	next := spent(m.record, total)
	if !reflect.DeepEqual(spent(next, total), next) {
		t.Fatal("a repeated report was counted twice")
	}
	m.move(t, next, nil)
}

func (m *jobModel) End(t *rapid.T) {
	if len(m.grants) == 0 {
		return
	}
	age := rapid.IntRange(0, min(2, len(m.grants)-1)).Draw(t, "age")
	grant := m.grants[len(m.grants)-1-age]
	if !holds(m.record, grant.Node, grant.Fence) {
		return
	}
	if age > 0 {
		t.Fatalf("the claim of fence %d still holds at fence %d", grant.Fence, m.record.Fence)
	}
	end := ending{
		verdict:        protocol.Attempt{Status: protocol.StatusFail, Cause: rapid.SampledFrom(endingCauses).Draw(t, "cause")},
		stop:           rapid.SampledFrom([]protocol.Cause{"", "", "", protocol.CauseDeadline}).Draw(t, "stop"),
		boardAvailable: rapid.Bool().Draw(t, "board"),
		outgrownMB:     rapid.SampledFrom([]int{0, 2048, 4096}).Draw(t, "outgrown"),
		attached:       m.attached,
		now:            m.now,
	}
	switch end.verdict.Cause {
	case "":
		end.verdict.Status = protocol.StatusPass
	case protocol.CauseNodeLost:
		end.expired = rapid.Bool().Draw(t, "expired")
	case protocol.CauseCancelled:
		end.verdict.Status, end.handBack = protocol.StatusSkipped, rapid.Bool().Draw(t, "hand back")
	}
	next := m.config.ended(m.record, end)
	final := end.stop != "" || end.verdict.Cause == "" || end.verdict.Cause == protocol.CauseCompile
	if final && next.State != protocol.JobDone {
		t.Fatalf("the job goes on after %+v", end)
	}
	if free := end.verdict.Status == protocol.StatusSkipped || (m.attached && end.expired); !free {
		m.blamed++
	} else if !final && (next.State != protocol.JobQueued || next.Faults != m.record.Faults || next.Losses != m.record.Losses) {
		t.Fatalf("an interrupt cost the job something: %+v", next)
	}
	m.tries++
	m.move(t, next, nil)
}

func (m *jobModel) Retry(t *rapid.T) {
	if m.record.State != protocol.JobDone {
		return
	}
	m.spec.Round++
	m.blamed = 0
	next := reopened(m.record, m.spec)
	if !reflect.DeepEqual(reopened(next, m.spec), next) || !reflect.DeepEqual(next.Earlier[len(next.Earlier)-1], m.record.Attempt) {
		t.Fatalf("a retry is not idempotent, or lost the last verdict: %+v", next)
	}
	m.move(t, next, nil)
}

func (m *jobModel) Check(t *rapid.T) {
	record := m.record
	for round := range m.spec.Round + 1 {
		if want := count(round < m.spec.Round || record.State == protocol.JobDone); m.results[round] != want {
			t.Fatalf("round %d has %d results, not %d", round, m.results[round], want)
		}
	}
	if (record.State == protocol.JobDone) != (record.Status != "") {
		t.Fatalf("state %s with status %q", record.State, record.Status)
	}
	// Besides faults and losses, a job may move once to a board, and to two larger nodes on each target.
	if limit := m.config.MaxFaults + m.config.MaxLosses - 1 + 5; m.blamed > limit {
		t.Fatalf("%d tries in one round", m.blamed)
	}
	if visible := len(record.Earlier) + count(record.State == protocol.JobDone); visible < min(m.tries, maxEarlier) || len(record.Earlier) > maxEarlier {
		t.Fatalf("%d of %d tries are visible", visible, m.tries)
	}
}

func TestEveryRoundOfAJobHasExactlyOneResult(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // -rapid.seed explores further.
	}
	rapid.Check(t, func(t *rapid.T) {
		spec := protocol.JobSpec{Target: protocol.TargetQEMU}
		t.Repeat(rapid.StateMachineActions(&jobModel{
			config:   Config{MaxFaults: rapid.IntRange(1, 3).Draw(t, "faults"), MaxLosses: rapid.IntRange(1, 3).Draw(t, "losses"), Backoff: time.Second},
			attached: rapid.Bool().Draw(t, "attached"),
			spec:     spec,
			record:   newRecord("run", 0, spec),
			now:      time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
			results:  map[int]int{},
		}))
	})
}

func TestBackoffDoublesUpToALimit(t *testing.T) {
	config := Config{Backoff: 20 * time.Second}
	for faults, want := range map[int]time.Duration{1: 20 * time.Second, 3: 80 * time.Second, 100: maxBackoff} {
		if got := config.backoff(faults, false); got != want {
			t.Errorf("after %d faults: got %s, want %s", faults, got, want)
		}
	}
}
