package main

import (
	"errors"
	"strconv"
	"time"
)

// seconds is a flag that takes a number of seconds, or a duration such as 90m.
type seconds int

func (s *seconds) String() string { return strconv.Itoa(int(*s)) }
func (s *seconds) Type() string   { return "duration" }

func (s *seconds) Set(text string) error {
	duration, err := parseDuration(text)
	if err != nil || duration < 0 {
		return errors.New("give seconds, or a duration such as 90m")
	}
	*s = seconds((duration + time.Second - 1) / time.Second)
	return nil
}

func parseDuration(text string) (time.Duration, error) {
	if duration, err := time.ParseDuration(text); err == nil {
		return duration, nil
	}
	return time.ParseDuration(text + "s")
}

// moment is a flag that takes a duration from now, an RFC 3339 time, or seconds since 1970.
type moment struct{ time.Time }

func (m *moment) Type() string { return "time" }

func (m *moment) String() string {
	if m.IsZero() {
		return ""
	}
	return m.Format(time.RFC3339)
}

func (m *moment) Set(text string) error {
	const firstEpochSecond = 1e9 // September 2001, or a run of 31 years
	if epoch, err := strconv.ParseFloat(text, 64); err == nil && epoch >= firstEpochSecond && epoch < 10*firstEpochSecond {
		m.Time = time.Unix(int64(epoch), 0).UTC()
	} else if at, err := time.Parse(time.RFC3339, text); err == nil {
		m.Time = at.UTC()
	} else if duration, err := parseDuration(text); err == nil && duration > 0 {
		m.Time = time.Now().Add(duration).UTC()
	} else {
		return errors.New("give a duration such as 6h, an RFC 3339 time, or seconds since 1970")
	}
	return nil
}
