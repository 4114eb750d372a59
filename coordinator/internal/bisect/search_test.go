package bisect

import (
	"flag"
	"math/bits"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// searchIn runs a whole search of a history whose true marks are known.
func searchIn(truth []mark) (marks []mark, builds int) {
	marks = make([]mark, len(truth))
	for at, more := next(marks); more && builds <= len(truth); at, more = next(marks) {
		marks[at] = truth[at]
		builds++
	}
	return marks, builds
}

// history has a good revision and then commits, of which the one at firstBad breaks the build.
func history(commits, firstBad int, broken ...int) []mark {
	truth := slices.Repeat([]mark{good}, commits+1)
	for i := firstBad; i <= commits; i++ {
		truth[i] = bad
	}
	for _, i := range broken {
		truth[i] = skipped
	}
	return truth
}

func TestASearchEndsOnWhatBuildingEverythingWouldShow(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // -rapid.seed explores further.
	}
	rapid.Check(t, func(t *rapid.T) {
		commits := rapid.IntRange(1, 200).Draw(t, "commits")
		// The break may be before the first revision, or not show at all.
		firstBad := rapid.IntRange(0, commits+1).Draw(t, "first bad")
		broken := rapid.SliceOfN(rapid.IntRange(0, commits), 0, 20).Draw(t, "broken")
		truth := history(commits, firstBad, broken...)
		marks, builds := searchIn(truth)
		low, high := bounds(marks)
		if wantLow, wantHigh := bounds(truth); low != wantLow || high != wantHigh {
			t.Fatalf("it ends between %d and %d, want %d and %d", low, high, wantLow, wantHigh)
		}
		if slices.Contains(marks[low:high+1], untried) {
			t.Fatalf("the answer rests on a revision that was not built: %v", marks[low:high+1])
		}
		if limit := bits.Len(uint(commits)) + 2; builds > len(truth) || len(broken) == 0 && builds > limit {
			t.Fatalf("%d builds for %d commits", builds, commits)
		}
	})
}

func TestThirtyCommitsTakeFewBuilds(t *testing.T) {
	worst := func(broken ...int) (most int) {
		for firstBad := 1; firstBad <= 30; firstBad++ {
			// Next to a commit that does not build, no search can name one.
			if !slices.Contains(broken, firstBad) && !slices.Contains(broken, firstBad-1) {
				_, builds := searchIn(history(30, firstBad, broken...))
				most = max(most, builds)
			}
		}
		return most
	}
	if builds := worst(); builds > 6 {
		t.Errorf("%d builds when all commits build", builds)
	}
	for a := 1; a < 30; a++ {
		if a+4 < 30 && worst(a, a+1, a+2, a+3, a+4) > 9 {
			t.Errorf("%d builds when five commits from %d do not build", worst(a, a+1, a+2, a+3, a+4), a)
		}
		for b := a + 1; b < 30; b++ {
			for c := b + 1; c < 30; c++ {
				if builds := worst(a, b, c); builds > 9 {
					t.Errorf("%d builds when %d, %d and %d do not build", builds, a, b, c)
				}
			}
		}
	}
}
