package home

import (
	"fmt"
	"os"
	"time"
)

// Zone returns the time zone of ids and listings: PORTYARD_LOCAL_UTC_OFFSET, else the system's.
func Zone() (*time.Location, error) {
	offset := os.Getenv("PORTYARD_LOCAL_UTC_OFFSET")
	if offset == "" {
		return time.Local, nil
	}
	for _, layout := range []string{"Z0700", "Z07:00"} {
		if parsed, err := time.Parse(layout, offset); err == nil {
			_, seconds := parsed.Zone()
			return time.FixedZone(parsed.Format("-0700"), seconds), nil
		}
	}
	return nil, fmt.Errorf("PORTYARD_LOCAL_UTC_OFFSET is %q: give an offset such as +0800, as `date +%%z` prints it", offset)
}
