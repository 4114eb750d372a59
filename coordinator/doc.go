// Package coordinator turns lists into jobs, hands them to nodes, and keeps their results.
//
// Records in JetStream are the truth. The coordinator keeps those of unfinished runs in memory, and
// changes one only after its write has been acknowledged. Other programs talk to it through [Client].
//
// # Scheduling
//
// A lane is a platform and a target. Its queued jobs wait in memory, sorted by rank (lanes.go).
// The JetStream queue carries no work: an offer there only wakes a node that has a free slot.
//
//  1. The planner (plan.go) resolves each source, and queues the jobs that the cache cannot answer.
//  2. publishOffers keeps one offer queued for each job that a node could start, up to offerWindow.
//  3. A node pulls an offer and claims. It is granted the lane's first job that may start and whose
//     need it meets (claim.go, match.go). If there is none it rests, so that offers reach other nodes.
//  4. A claim raises the job's fence and starts a lease, which heartbeats renew. It ends with a commit
//     (commit.go) or the lease's expiry (tend.go). A commit with an older fence is refused.
//  5. Config.ended (lifecycle.go) decides whether the job is done or queued again. A job that met a
//     fault avoids that node, and a node with a streak of faults is quarantined (quarantine.go).
package coordinator
