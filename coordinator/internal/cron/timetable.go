package cron

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // Containers and boards often lack the zone files.

	"github.com/robfig/cron/v3"
)

// clockErrorMargin is how far ahead of the clock a fired slot must be before the clock that fired
// it is taken to have been wrong.
const clockErrorMargin = 48 * time.Hour

// timetable is a cron expression in a time zone. Its slots are readings of the wall clock, kept as
// UTC times, so an hour that happens twice has its slots once, and one that is left out still has them.
type timetable struct {
	cron cron.Schedule
	zone *time.Location
}

func parseTimetable(expression, zoneName string) (timetable, error) {
	zone, err := time.LoadLocation(zoneName)
	if err != nil || zoneName == "Local" {
		return timetable{}, fmt.Errorf("%q is not a time zone: use a name such as Europe/Berlin or UTC", zoneName)
	}
	expression = strings.TrimSpace(expression)
	if strings.Contains(expression, "TZ=") || strings.HasPrefix(expression, "@every") {
		return timetable{}, fmt.Errorf("cron expression %q: give five fields such as \"0 2 * * *\", and the zone with --timezone", expression)
	}
	parsed, err := cron.ParseStandard("TZ=UTC " + sundayAsZero(expression))
	if err != nil {
		return timetable{}, fmt.Errorf("cron expression %q (minute, hour, day, month, weekday): %w", expression, err)
	}
	if spec, fields := parsed.(*cron.SpecSchedule), strings.Fields(expression); len(fields) == 5 {
		spec.Dom, spec.Dow = markStar(spec.Dom, fields[2]), markStar(spec.Dow, fields[4])
	}
	if parsed.Next(time.Unix(0, 0).UTC()).IsZero() {
		return timetable{}, fmt.Errorf("cron expression %q names a day that never comes", expression)
	}
	return timetable{cron: parsed, zone: zone}, nil
}

// markStar sets the parser's flag for an unrestricted day field as crontab does: by the field's first character.
// A day must match both fields if either has the flag, and otherwise one of them.
func markStar(days uint64, field string) uint64 {
	const star = 1 << 63
	if field[0] == '*' || field[0] == '?' {
		return days | star
	}
	return days &^ star
}

// toSunday matches a weekday 7, or a range that ends on Sunday.
var toSunday = regexp.MustCompile(`(?i)^(?:(\w+)-(?:7|sun)|7)(?:/([1-9]\d?))?$`)

var weekdays = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

// sundayAsZero spells out the weekdays that go up to 7, which crontab takes and the parser does not.
func sundayAsZero(expression string) string {
	fields := strings.Fields(expression)
	if len(fields) != 5 {
		return expression
	}
	var days []string
	for item := range strings.SplitSeq(fields[4], ",") {
		match := toSunday.FindStringSubmatch(item)
		if match == nil || strings.EqualFold(item, "sun-sun") {
			days = append(days, item)
			continue
		}
		first, err := strconv.Atoi(cmp.Or(match[1], "7"))
		if err != nil {
			first = slices.Index(weekdays, strings.ToLower(match[1]))
		}
		if first < 0 || first > 7 {
			return expression // The parser says what is wrong.
		}
		step, _ := strconv.Atoi(match[2]) // It is empty, or a small number.
		for day := first; day <= 7; day += max(step, 1) {
			days = append(days, strconv.Itoa(day%7))
		}
	}
	fields[4] = strings.Join(days, ",")
	return strings.Join(fields, " ")
}

// wall returns what the zone's clocks read at an instant.
func (t timetable) wall(at time.Time) time.Time {
	_, offset := at.In(t.zone).Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

// instant returns when the zone's clocks first reach a slot: the end of the gap for one that is left out.
func (t timetable) instant(slot time.Time) time.Time {
	// For a slot that is left out or comes twice, time.Date may choose either side of the change.
	at := time.Date(slot.Year(), slot.Month(), slot.Day(), slot.Hour(), slot.Minute(), 0, 0, t.zone)
	start, end := at.ZoneBounds()
	switch wall := t.wall(at); {
	case wall.Before(slot):
		return end
	case wall.After(slot):
		return start
	}
	_, offsetBefore := start.Add(-time.Second).In(t.zone).Zone()
	if first := slot.Add(-time.Duration(offsetBefore) * time.Second); first.Before(at) && t.wall(first).Equal(slot) {
		return first.In(t.zone)
	}
	return at
}

// due returns the latest slot after done that the clock has reached.
func (t timetable) due(done, now time.Time) (slot time.Time, found bool) {
	wall := t.wall(now)
	// Looking back in growing steps spares a walk through every slot of a long outage.
	for window := time.Hour; window < 16*365*24*time.Hour; window *= 2 {
		from := wall.Add(-window)
		if from.Before(done) {
			from = done
		}
		for next := t.cron.Next(from); !next.IsZero() && !next.After(wall); next = t.cron.Next(next) {
			slot, found = next, true
		}
		if found || from.Equal(done) {
			break
		}
	}
	return slot, found
}

// deadlineAfter turns a duration such as 6h, or a time of day such as 07:00, into an instant.
func (t timetable) deadlineAfter(start time.Time, deadline string) (time.Time, error) {
	if deadline == "" {
		return time.Time{}, nil
	}
	if length, err := time.ParseDuration(deadline); err == nil && length > 0 {
		return start.Add(length), nil
	}
	clock, err := time.Parse("15:04", deadline)
	if err != nil {
		return time.Time{}, fmt.Errorf("%q is not a deadline: use a length such as 6h, or a time of day such as 07:00", deadline)
	}
	wall := t.wall(start)
	end := time.Date(wall.Year(), wall.Month(), wall.Day(), clock.Hour(), clock.Minute(), 0, 0, time.UTC)
	if !end.After(wall) {
		end = end.AddDate(0, 0, 1)
	}
	if at := t.instant(end); at.After(start) {
		return at, nil
	}
	// The run starts in an hour that is being repeated.
	return start.Add(end.Sub(wall)), nil
}
