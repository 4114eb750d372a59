// Package recipes is what the fleet remembers of each project: recipes, proofs, failures and fixes.
//
// An entry belongs to a project, a platform and a target. A proof is a finished job with all that
// its verdict depended on. The cache check decides whether a proof can replace a build:
//
//  1. [Cache.Candidates] finds the proofs of the same revision and inputs, without asking a node.
//     For a pass, the inputs are inputsOf. A failure must also match effortOf, and be recent.
//  2. [QueryFor] lists what those proofs were built with. Only a node knows what its image holds
//     today, so the coordinator asks one node for each group of like jobs.
//  3. [Cache.Reuse] takes the first proof whose versions are unchanged and whose objects are stored.
//
// Any other job is queued, and [Cache.Advise] gives it the nearest known recipe when it is claimed.
// Stored proofs hold the digests of inputsOf and effortOf, so a change to either rebuilds everything.
package recipes
