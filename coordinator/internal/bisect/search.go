package bisect

import "math"

// mark is what building one revision showed.
type mark int

const (
	untried mark = iota
	good
	bad
	// skipped revisions fail in another way, so they say nothing of the failure that is followed.
	skipped
)

const (
	// runOn is the assumed chance that a commit next to a skipped one fails as that one does.
	runOn = 0.1
	// farAway is the distance in commits at which that chance no longer matters.
	farAway = 8
	// hidden is the weight of a suspect that no build could single out, as it or its parent was skipped.
	hidden = 0.05
)

// bounds returns the first revision that is known to be bad, and the last good one before it.
// The ends of the history stand in for either until one is found.
func bounds(marks []mark) (low, high int) {
	high = len(marks) - 1
	for i, m := range marks {
		if m == bad {
			return low, i
		}
		if m == good {
			low = i
		}
	}
	return low, high
}

// next returns the revision to build next, or false when no build could tell more.
//
// Marks are oldest first. The first revision is expected to be good and the last bad. Each is built only if
// the answer would rest on it, which keeps a changed compiler or a flaky failure from being pinned on a commit.
func next(marks []mark) (int, bool) {
	low, high := bounds(marks)
	best, bestWorth := 0, 0.0
	// upTo[i] weighs the suspects from low to i.
	upTo := make([]float64, len(marks))
	for i := low + 1; i <= high; i++ {
		if upTo[i] = upTo[i-1] + 1; marks[i] == skipped || marks[i-1] == skipped {
			upTo[i] = upTo[i-1] + hidden
		}
	}
	for i := low + 1; i < high; i++ {
		if worth := chanceToBuild(marks, low, i, high) * information(upTo[i]/upTo[high]); worth > bestWorth {
			best, bestWorth = i, worth
		}
	}
	switch {
	case bestWorth > 0:
		return best, true
	case marks[low] == untried:
		return low, true
	}
	return high, marks[high] == untried
}

// information is the bits that an answer gives if one side has this share of the suspects.
func information(share float64) float64 {
	return -share*math.Log2(share) - (1-share)*math.Log2(1-share)
}

// chanceToBuild is lower near a skipped revision, since a history that does not build often stays so for a while.
func chanceToBuild(marks []mark, low, at, high int) float64 {
	if marks[at] != untried {
		return 0
	}
	builds := 1.0
	for _, step := range []int{-1, 1} {
		i := at + step
		for i > low && i < high && marks[i] == untried && (i-at)*step < farAway {
			i += step
		}
		if marks[i] == skipped {
			builds *= 1 - math.Pow(runOn, float64((i-at)*step))
		}
	}
	return builds
}
