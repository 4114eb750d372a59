package cron

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestDaysAreReadAsInACrontab(t *testing.T) {
	// The first of March 2027 is a Monday.
	for expression, want := range map[string][]int{
		"0 2 1-7 * */7":   {7},
		"0 2 */2 * 1":     {1, 15, 29},
		"0 2 2,3 * 1":     {1, 2, 3, 8, 15, 22, 29},
		"0 2 * * 7-7":     {7, 14, 21, 28},
		"0 2 */8 * 1-7/2": {1, 17},
		"0 2 */3 * 0-7/2": {4, 7, 13, 16, 25, 28},
		"0 2 */2 * fri-7": {5, 7, 13, 19, 21, 27},
		"0 2 */6 * 6-SUN": {7, 13},
		"0 2 */6 * 3-7/4": {7, 31},
	} {
		times, err := parseTimetable(expression, "UTC")
		if err != nil {
			t.Errorf("%s: %v", expression, err)
			continue
		}
		var days []int
		for at := times.cron.Next(time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)); at.Month() == time.March; at = times.cron.Next(at) {
			days = append(days, at.Day())
		}
		if diff := cmp.Diff(want, days); diff != "" {
			t.Errorf("%s (-want +got):\n%s", expression, diff)
		}
	}
}

func TestTheNextFiringIsWhenItFiresAsClocksChange(t *testing.T) {
	for _, c := range []struct{ zone, cron, from, want string }{
		{"America/New_York", "0 2 * * *", "2027-03-13T12:00:00Z", "03-14 03:00 EDT"},
		{"America/New_York", "30 2 * * *", "2027-03-13T12:00:00Z", "03-14 03:00 EDT"},
		{"America/New_York", "30 1 * * *", "2027-11-06T12:00:00Z", "11-07 01:30 EDT"},
		{"Europe/Berlin", "30 2 * * *", "2027-03-27T12:00:00Z", "03-28 03:00 CEST"},
		{"Europe/Berlin", "30 2 * * *", "2027-10-30T12:00:00Z", "10-31 02:30 CEST"},
	} {
		from, _ := time.Parse(time.RFC3339, c.from)
		schedule, times := scheduleAt(t, c.cron, c.zone, from)
		next := nextFiring(schedule, from)
		_, dueBefore := times.due(schedule.Done, next.Add(-time.Second))
		_, dueThen := times.due(schedule.Done, next)
		if got := next.Format("01-02 15:04 MST"); got != c.want || dueBefore || !dueThen {
			t.Errorf("%+v: next is %s; due a second before: %t, and then: %t", c, got, dueBefore, dueThen)
		}
	}
}

func TestADeadlineInAChangedHourFallsOnThatNight(t *testing.T) {
	for _, c := range []struct{ start, deadline, want string }{
		{"2027-03-14T01:45:00-05:00", "02:30", "03-14 03:00 EDT"},
		{"2027-11-07T01:15:00-04:00", "01:30", "11-07 01:30 EDT"},
		{"2027-11-07T01:15:00-05:00", "01:30", "11-07 01:30 EST"},
	} {
		start, _ := time.Parse(time.RFC3339, c.start)
		_, times := scheduleAt(t, "@daily", "America/New_York", start)
		end, err := times.deadlineAfter(start, c.deadline)
		if got := end.In(times.zone).Format("01-02 15:04 MST"); err != nil || got != c.want {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}
