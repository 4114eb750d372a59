// Package repair edits a failing recipe until it builds: rules first, then an LLM.
//
// The search is depth first. A state is a recipe that has been built. For a failed state, each rule
// in turn proposes edits, and each edit is built and becomes a child state. After the rules come
// stored fixes, the tree's other build systems, and last the Fixer.
//
// A state has advanced if it got measurably further (a later stage, more configure checks, more
// objects) or traded the error for a new one without losing ground. Its anchor is the last state on
// its path that advanced, and its detour is the number of edits since. The search goes on from a
// state that has advanced, and from one with a new error and a detour of at most maxDetour, since
// some failures take two edits. The best state is the furthest anchor; only edits on its path are kept.
//
// Once an edit has advanced, its siblings are not tried. A rules.Proposal can change that treatment:
//
//   - Guess: the siblings are still tried if its path ends without a pass.
//   - Blind: only measurable progress counts, since a new error may be the edit's own doing.
//   - Groundwork: it counts as progress though the error stays, as later rules need it.
//   - Restart: it is another build system. Its state is fresh: an anchor that ignores earlier errors.
//
// The search ends because no recipe is built twice, an error that returns ends its path, and rules
// and the Fixer each have a limit on builds. A failure that is not the package's halts it at once.
package repair
