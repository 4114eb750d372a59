package cron

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/portyard/portyard/protocol"
)

// launchLog is a fleet that only remembers its runs.
type launchLog struct {
	runs       []string
	at         []time.Time
	unfinished string
	overlapped bool
	broken     bool
}

func (l *launchLog) launch(_ context.Context, _ protocol.Schedule, id string, now time.Time) error {
	if l.broken {
		return errors.New("the list cannot be read")
	}
	if !slices.Contains(l.runs, id) {
		l.overlapped = l.overlapped || l.unfinished != ""
		l.runs, l.at, l.unfinished = append(l.runs, id), append(l.at, now), id
	}
	return nil
}

func scheduleAt(t interface{ Fatal(...any) }, cron, zone string, now time.Time) (protocol.Schedule, timetable) {
	times, err := parseTimetable(cron, zone)
	if err != nil {
		t.Fatal(err)
	}
	return protocol.Schedule{Name: "nightly", Cron: cron, TimeZone: zone, CreatedAt: now, Done: times.wall(now)}, times
}

func TestScheduleFiresOnceOnTheNightsThatClocksChange(t *testing.T) {
	for name, c := range map[string]struct {
		from string
		want []string
	}{
		"02:30 is left out": {"2026-03-28T12:00:00Z", []string{"03-29 03:00 CEST", "03-30 02:30 CEST"}},
		"02:30 comes twice": {"2026-10-24T12:00:00Z", []string{"10-25 02:30 CEST", "10-26 02:30 CET"}},
	} {
		from, _ := time.Parse(time.RFC3339, c.from)
		schedule, times := scheduleAt(t, "30 2 * * *", "Europe/Berlin", from)
		var fleet launchLog
		for now := from; now.Before(from.Add(48 * time.Hour)); now = now.Add(5 * time.Minute) {
			schedule, _ = advance(t.Context(), schedule, now, fleet.unfinished, fleet.launch)
			fleet.unfinished = ""
		}
		var fired []string
		for _, at := range fleet.at {
			fired = append(fired, at.In(times.zone).Format("01-02 15:04 MST"))
		}
		if diff := cmp.Diff(c.want, fired); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestScheduleRecoversFromAClockThatWasYearsOff(t *testing.T) {
	now := time.Date(2026, 8, 12, 12, 0, 0, 0, time.UTC)
	schedule, _ := scheduleAt(t, "0 2 * * *", "UTC", now)
	var fleet launchLog
	for _, reading := range []time.Time{time.Unix(86400*3, 0), now, now.AddDate(50, 0, 0), now, now.AddDate(0, 0, 1)} {
		schedule, _ = advance(t.Context(), schedule, reading, fleet.unfinished, fleet.launch)
		fleet.unfinished = ""
	}
	if len(fleet.runs) != 2 || fleet.runs[1][:15] != "20260813-020000" {
		t.Errorf("fired %v", fleet.runs)
	}
}

func TestScheduleUnderCrashesOutagesAndClockChanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now := time.Date(2026, rapid.SampledFrom([]time.Month{3, 10}).Draw(t, "month"), rapid.IntRange(1, 29).Draw(t, "day"), 12, 0, 0, 0, time.UTC)
		schedule, times := scheduleAt(t,
			rapid.SampledFrom([]string{"30 2 * * *", "0 */6 * * *", "*/20 * * * *", "15 1 * * 1-5", "@weekly"}).Draw(t, "cron"),
			rapid.SampledFrom([]string{"UTC", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"}).Draw(t, "zone"), now)
		var fleet launchLog
		latest, settled := now, schedule.Done
		// The model walks the clock minute by minute for the last slot that it has passed.
		lastSlot := func() (time.Time, bool) {
			for minute := times.wall(now).Truncate(time.Minute); minute.After(settled); minute = minute.Add(-time.Minute) {
				if times.cron.Next(minute.Add(-time.Second)).Equal(minute) {
					return minute, true
				}
			}
			return time.Time{}, false
		}
		tick := func(t *rapid.T, crash bool) {
			slot, owed := lastSlot()
			want := slices.Clone(fleet.runs)
			id := slotRunID(schedule, times, slot)
			fires := owed && (fleet.unfinished == id || fleet.unfinished == "" && !fleet.broken)
			if fires && !slices.Contains(want, id) {
				want = append(want, id)
			}
			next, _ := advance(context.Background(), schedule, now, fleet.unfinished, fleet.launch)
			if !slices.Equal(want, fleet.runs) || fleet.overlapped {
				t.Fatalf("at %s the runs are %v, not %v; overlapped: %t", now, fleet.runs, want, fleet.overlapped)
			}
			if !crash {
				if schedule = next; fires {
					settled = slot
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"tick":                    func(t *rapid.T) { tick(t, false) },
			"crash before the record": func(t *rapid.T) { tick(t, true) },
			"the run ends":            func(*rapid.T) { fleet.unfinished = "" },
			"the list breaks":         func(t *rapid.T) { fleet.broken = rapid.Bool().Draw(t, "broken") },
			"time passes": func(t *rapid.T) {
				if now = now.Add(time.Duration(rapid.IntRange(1, 3*24*60).Draw(t, "minutes")) * time.Minute); now.After(latest) {
					latest = now
				}
			},
			"the clock is set back": func(t *rapid.T) {
				now = latest.Add(-time.Duration(rapid.IntRange(1, 36*60).Draw(t, "minutes")) * time.Minute)
			},
		})
	})
}

func TestDeadlines(t *testing.T) {
	start := time.Date(2026, 10, 24, 21, 0, 0, 0, time.UTC)
	_, times := scheduleAt(t, "@daily", "Europe/Berlin", start)
	for deadline, want := range map[string]string{"6h": "2026-10-25T03:00:00Z", "07:00": "2026-10-25T06:00:00Z", "23:30": "2026-10-24T21:30:00Z"} {
		if got, err := times.deadlineAfter(start, deadline); err != nil || got.UTC().Format(time.RFC3339) != want {
			t.Errorf("%s is %s: %v", deadline, got.UTC(), err)
		}
	}
}

func TestCheckSchedule(t *testing.T) {
	good := protocol.Schedule{Name: "nightly", Cron: "0 2 * * 5-7", TimeZone: "UTC"}
	if err := CheckSchedule(good); err != nil {
		t.Error(err)
	}
	for _, spoil := range []func(*protocol.Schedule){
		func(s *protocol.Schedule) { s.Name = "a.b" }, func(s *protocol.Schedule) { s.Cron = "" },
		func(s *protocol.Schedule) { s.Cron = "0 2 30 2 *" }, func(s *protocol.Schedule) { s.Cron = "0 25 * * *" },
		func(s *protocol.Schedule) { s.Cron = "@every 1s" }, func(s *protocol.Schedule) { s.Cron = "TZ=UTC" },
		func(s *protocol.Schedule) { s.TimeZone = "Mars/Olympus" }, func(s *protocol.Schedule) { s.Deadline = "-1h" },
	} {
		bad := good
		if spoil(&bad); CheckSchedule(bad) == nil {
			t.Errorf("took %+v", bad)
		}
	}
}

func FuzzTimetable(f *testing.F) {
	f.Add("*/5 1-3 * jan 7")
	f.Add("@daily")
	f.Fuzz(func(t *testing.T, cron string) {
		now := time.Date(2026, 8, 12, 12, 0, 0, 0, time.UTC)
		if times, err := parseTimetable(cron, "UTC"); err == nil {
			if slot, due := times.due(time.Time{}, now); due && slot.After(now) {
				t.Errorf("%q is due at %s", cron, slot)
			}
		}
	})
}
