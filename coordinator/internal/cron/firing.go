package cron

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/portyard/portyard/protocol"
)

// launcher submits a run of a schedule, unless one with the id exists.
type launcher func(ctx context.Context, schedule protocol.Schedule, id string, now time.Time) error

// advance fires a schedule if it is due and has no other unfinished run, and returns what to store.
// A run's id follows from its slot, so a crash before the storing makes the next call find the same run.
func advance(ctx context.Context, schedule protocol.Schedule, now time.Time, unfinished string, launch launcher) (protocol.Schedule, error) {
	times, err := parseTimetable(schedule.Cron, schedule.TimeZone)
	if err != nil {
		return schedule, err
	}
	if now.Before(schedule.CreatedAt.Add(-clockErrorMargin)) {
		return schedule, fmt.Errorf("the coordinator's clock is before %s, when the schedule was added: set the clock",
			schedule.CreatedAt.Format(time.DateOnly))
	}
	if wall := times.wall(now); schedule.Done.After(wall.Add(clockErrorMargin)) {
		schedule.Done = wall
	}
	schedule.Problem = ""
	slot, due := times.due(schedule.Done, now)
	if !due {
		return schedule, nil
	}
	id := slotRunID(schedule, times, slot)
	switch unfinished {
	case "":
		if err := launch(ctx, schedule, id, now); err != nil {
			return schedule, err
		}
	case id:
	default:
		schedule.Problem = "waiting for run " + unfinished + " to end"
		return schedule, nil
	}
	schedule.Done, schedule.LastRun = slot, id
	return schedule, nil
}

func slotRunID(schedule protocol.Schedule, times timetable, slot time.Time) string {
	const suffixLength = len("ab12")
	id := protocol.NewRunID(times.instant(slot), schedule.Name)
	sum := sha256.Sum256([]byte(schedule.ID + slot.Format(time.DateTime)))
	return fmt.Sprintf("%s%x", id[:len(id)-suffixLength], sum[:suffixLength/2])
}

// nextFiring is in the past while a firing is owed.
func nextFiring(schedule protocol.Schedule, now time.Time) time.Time {
	times, err := parseTimetable(schedule.Cron, schedule.TimeZone)
	if err != nil {
		return time.Time{}
	}
	slot, due := times.due(schedule.Done, now)
	if !due {
		slot = times.cron.Next(schedule.Done)
	}
	return times.instant(slot)
}
