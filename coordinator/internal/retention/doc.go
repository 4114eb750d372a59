// Package retention keeps the store within its limits of age, size and disk space.
//
// Objects are shared by their hash, so each pass first finds every object's [Use]. Essential objects
// are never evicted; evicting any other costs at most a build. [Pruner.Prune] then deletes:
//
//  1. Runs older than the age limit, except those that have not ended and the last ended one of each schedule.
//  2. Objects that no record names, or that none has named within the age limit.
//  3. While the store is too large: outputs, then logs, sources and images, least recently used first,
//     and those of the newest run last.
//  4. If it still is: the oldest tenth of the runs, and again from step 2.
//
// A short disk evicts only outputs, since another program may have filled it. An object is stored
// before the record that names it, so a recent one is always spared. [SpaceKeeper] decides when to
// prune, and pauses the fleet while there is no room.
package retention
