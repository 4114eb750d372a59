package storefiles

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	// asideFolder holds the damaged files as they were found, and the log.
	asideFolder = "damaged"
	logFile     = asideFolder + "/log.jsonl"
	asideTime   = "20060102-150405.000"
)

// Damage is one thing that was found wrong with a store.
type Damage struct {
	At time.Time `json:"at"`
	// Where names a file, a record, an object or a run.
	Where   string `json:"where"`
	Problem string `json:"problem"`
	// Lost means that something cannot be read any more, and Mended that all is as it was.
	Lost   bool `json:"lost"`
	Mended bool `json:"mended"`
	// KeptAs is a copy of the damaged file.
	KeptAs string `json:"kept_as,omitempty"`
}

// String is the damage in one line.
func (d Damage) String() string {
	if d.Mended {
		return d.Where + ": " + d.Problem + " (mended)"
	}
	return d.Where + ": " + d.Problem
}

type logLine struct {
	Version int `json:"version"`
	Damage
}

// Log adds to the damage that nobody has dealt with.
func (f Folder) Log(damage Damage) error {
	line, err := json.Marshal(logLine{formatVersion, damage})
	if err != nil {
		return err
	}
	path := filepath.Join(f.Dir, logFile)
	earlier, err := os.ReadFile(path)
	if unlessMissing(err) != nil {
		return err
	}
	return writeFile(path, append(append(earlier, line...), '\n'))
}

// Logged returns the damage that nobody has dealt with.
func (f Folder) Logged() ([]Damage, error) {
	content, err := os.ReadFile(filepath.Join(f.Dir, logFile))
	var logged []Damage
	for text := range bytes.Lines(content) {
		var line logLine
		if json.Unmarshal(text, &line) != nil {
			line.Damage = Damage{Where: logFile, Problem: "a line of the log of damage cannot be read", Lost: true}
		}
		logged = append(logged, line.Damage)
	}
	return logged, unlessMissing(err)
}

// CloseLog puts the log away with the damaged files, under a dated name.
func (f Folder) CloseLog() error {
	dated := filepath.Join(f.Dir, asideFolder, time.Now().UTC().Format(asideTime)+".jsonl")
	return unlessMissing(os.Rename(filepath.Join(f.Dir, logFile), dated))
}

// writeFile replaces a file whole or not at all. The server ignores the temporary name.
func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path+".mending", os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}

// StreamOf returns the stream of a damaged file.
func StreamOf(damage Damage) string {
	stream, _, _ := strings.Cut(damage.Where, string(filepath.Separator))
	return stream
}
