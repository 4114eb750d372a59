package trim

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestOldestEntriesGoFirstAndThoseInUseNever(t *testing.T) {
	files, mirrors := t.TempDir(), t.TempDir()
	oldest, older, old, current := filepath.Join(mirrors, "oldest"), filepath.Join(files, "older"), filepath.Join(files, "old"), filepath.Join(files, "current")
	for age, path := range []string{current, old, older, oldest} {
		file := path
		if path == oldest {
			file = filepath.Join(path, "objects", "pack")
		}
		used := time.Now().Add(-time.Duration(age) * 2 * time.Hour)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, make([]byte, 100), 0o644), os.Chtimes(path, used, used)); err != nil {
			t.Fatal(err)
		}
	}
	for _, step := range []struct {
		limit, freed int64
		gone, kept   string
	}{{400, 0, "", oldest}, {250, 200, oldest, old}, {0, 100, old, current}} {
		freed, err := Folders([]string{files, mirrors, filepath.Join(files, "absent")}, step.limit)
		_, goneErr := os.Stat(step.gone)
		_, keptErr := os.Stat(step.kept)
		if err != nil || freed != step.freed || goneErr == nil || keptErr != nil {
			t.Errorf("at a limit of %d, it freed %d: %v", step.limit, freed, errors.Join(err, keptErr))
		}
	}
}
