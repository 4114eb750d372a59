package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/portyard/portyard/internal/base/plain"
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

const day = 24 * time.Hour

// byteSize is a flag that takes a size such as 500GB or 2GiB.
type byteSize int64

func (s *byteSize) Type() string { return "size" }

func (s *byteSize) String() string {
	if *s == 0 {
		return "0"
	}
	return humanize.IBytes(uint64(*s))
}

func (s *byteSize) Set(text string) error {
	const smallest, largest = 1 << 20, 1 << 60
	size, err := plain.ParseSize(text)
	// A bare 500 was surely meant in a larger unit, and would empty the store.
	if err != nil || size > largest || (size > 0 && size < smallest) {
		return errors.New("give 0, or a size of at least 1MiB with its unit, such as 500GB")
	}
	*s = byteSize(size)
	return nil
}

// age is a flag that takes days such as 30d, or a duration such as 36h.
type age time.Duration

func (a *age) Type() string { return "age" }

func (a *age) String() string {
	if duration := time.Duration(*a); duration < day || duration%day != 0 {
		return duration.String()
	}
	return strconv.Itoa(int(time.Duration(*a)/day)) + "d"
}

func (a *age) Set(text string) error {
	duration, err := time.ParseDuration(text)
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		duration = time.Duration(days) * day
	}
	if err != nil || duration < 0 {
		return errors.New("give 0, days such as 30d, or a duration such as 36h")
	}
	*a = age(duration)
	return nil
}
