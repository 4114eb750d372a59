package coordinator

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/portyard/portyard/protocol"
)

const scrapeTimeout = 5 * time.Second

// Trouble says why the fleet cannot work, or returns nil.
func (c *Coordinator) Trouble(ctx context.Context) error {
	if paused := c.Stats().Paused; paused != "" {
		return errors.New(paused)
	}
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	_, err := c.store.Objects.Bytes(ctx)
	return err
}

// Metrics returns the fleet's numbers for Prometheus.
func (c *Coordinator) Metrics() prometheus.Collector { return collector{c} }

type collector struct{ c *Coordinator }

// Describe says nothing, which lets lanes and schedules come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m collector) Collect(out chan<- prometheus.Metric) {
	emit := func(kind prometheus.ValueType, name, help string, value int64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("portyard_"+name, help, nil, labels), kind, float64(value))
	}
	gauge := func(name, help string, value int, labels prometheus.Labels) {
		emit(prometheus.GaugeValue, name, help, int64(value), labels)
	}
	counter := func(name, help string, value int, labels prometheus.Labels) {
		emit(prometheus.CounterValue, name, help, int64(value), labels)
	}
	stats := m.c.Stats()
	for _, lane := range stats.Lanes {
		labels := prometheus.Labels{"platform": string(lane.Platform), "target": string(lane.Target)}
		gauge("jobs_waiting", "Jobs that have not started.", lane.Waiting, labels)
		gauge("jobs_running", "Jobs that a node holds.", lane.Running, labels)
		gauge("slots", "Build slots of the ready nodes.", lane.Slots, labels)
	}
	for _, state := range []protocol.NodeState{protocol.NodeReady,
		protocol.NodeDraining, protocol.NodeProbation, protocol.NodeQuarantined, protocol.NodeAbsent} {
		gauge("nodes", "Nodes by state.", stats.Nodes[state], prometheus.Labels{"state": string(state)})
	}
	for _, status := range []protocol.Status{protocol.StatusPass,
		protocol.StatusUnverified, protocol.StatusFail, protocol.StatusTimeout, protocol.StatusSkipped} {
		counter("jobs_finished_total", "Jobs that have ended.", stats.Finished[status], prometheus.Labels{"status": string(status)})
	}
	gauge("runs_active", "Runs that have not ended.", stats.ActiveRuns, nil)
	gauge("paused", "1 while a full store keeps jobs from starting.", count(stats.Paused != ""), nil)
	counter("cache_hits_total", "Jobs that passed without a build.", stats.CacheHits, nil)
	counter("jobs_requeued_total", "Tries that went back to the queue.", stats.Requeued, nil)
	counter("leases_expired_total", "Jobs taken from a silent node.", stats.LeasesExpired, nil)
	counter("stale_commits_total", "Results discarded because their claim had ended.", stats.StaleCommits, nil)

	// When the store does not answer, its metrics are absent and the rest still show.
	ctx, cancel := context.WithTimeout(m.c.ctx, scrapeTimeout)
	defer cancel()
	if stored, err := m.c.store.Objects.Bytes(ctx); err == nil {
		emit(prometheus.GaugeValue, "store_object_bytes", "Size of the stored logs, results, sources and outputs.", stored, nil)
	}
	schedules, _ := m.c.schedules.List(ctx)
	for _, schedule := range schedules {
		emit(prometheus.GaugeValue, "schedule_next_timestamp_seconds", "When a schedule fires next; in the past while it is held up.",
			schedule.Next.Unix(), prometheus.Labels{"schedule": schedule.Name})
	}
}

// Stats returns the state of the fleet in numbers.
func (c *Coordinator) Stats() protocol.Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.Finished, stats.Nodes, stats.ActiveRuns = maps.Clone(stats.Finished), map[protocol.NodeState]int{}, len(c.active)
	lanes := map[protocol.Lane]*protocol.LaneStats{}
	laneNamed := func(name protocol.Lane) *protocol.LaneStats {
		if lanes[name] == nil {
			lanes[name] = &protocol.LaneStats{Lane: name}
		}
		return lanes[name]
	}
	for _, n := range c.nodes {
		state := c.nodeStateLocked(n)
		stats.Nodes[state]++
		for _, platform := range n.record.Platforms {
			laneNamed(protocol.Lane{Platform: platform, Target: n.record.Target}).Slots += n.record.Slots * count(state == protocol.NodeReady)
		}
	}
	for _, r := range c.active {
		if c.interruptedLocked(r) {
			continue
		}
		for _, j := range r.jobs {
			l := laneNamed(j.laneName())
			l.Running += count(j.record.State == protocol.JobRunning)
			l.Waiting += count(j.record.State == protocol.JobPending || j.record.State == protocol.JobQueued)
		}
	}
	for _, l := range lanes {
		stats.Lanes = append(stats.Lanes, *l)
	}
	slices.SortFunc(stats.Lanes, func(a, b protocol.LaneStats) int { return cmp.Compare(a.String(), b.String()) })
	return stats
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
