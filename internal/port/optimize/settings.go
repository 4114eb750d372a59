package optimize

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// The techniques, in the order in which tunes add them.
const (
	techniqueCore   = "core"
	techniqueISA    = "isa"
	techniqueVector = "vector"
	techniqueO3     = "o3"
	techniqueLTO    = "lto"
	techniqueClang  = "clang"
	techniquePGO    = "pgo"
)

var techniques = []string{techniqueCore, techniqueISA, techniqueVector, techniqueO3, techniqueLTO, techniqueClang, techniquePGO}

// settings are the parsed Settings.
type settings struct {
	techniques []string
	// runSeconds is what one run of a workload is sized to.
	runSeconds float64
}

// Settings are a node's choices as it was given them. Empty means the default.
type Settings struct{ Tunes, RunSeconds string }

// SettingsFromEnv reads the settings from the environment.
func SettingsFromEnv() Settings {
	return Settings{Tunes: os.Getenv("PORTYARD_OPTIMIZE_TUNES"), RunSeconds: os.Getenv("PORTYARD_OPTIMIZE_RUN_SECONDS")}
}

func (s Settings) parse(hardware bool) (settings, error) {
	chosen := settings{techniques: slices.Clone(techniques), runSeconds: 2}
	named := strings.FieldsFunc(strings.ToLower(s.Tunes), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for _, name := range named {
		if !slices.Contains(techniques, name) {
			return chosen, fmt.Errorf("PORTYARD_OPTIMIZE_TUNES names %q: choose among %s", name, strings.Join(techniques, ", "))
		}
	}
	if len(named) > 0 {
		chosen.techniques = named
	} else if !hardware {
		// Skip Clang under emulation: its layer is a large download, and the tune cannot be timed.
		chosen.techniques = slices.DeleteFunc(chosen.techniques, func(name string) bool { return name == techniqueClang })
	}
	if text := strings.TrimSpace(s.RunSeconds); text != "" {
		seconds, err := strconv.ParseFloat(text, 64)
		if inRange := seconds >= 0.01 && seconds <= 60; err != nil || !inRange {
			return chosen, fmt.Errorf("PORTYARD_OPTIMIZE_RUN_SECONDS is %q: give a number from 0.01 to 60", text)
		}
		chosen.runSeconds = seconds
	}
	return chosen, nil
}

func (s settings) uses(technique string) bool { return slices.Contains(s.techniques, technique) }
