package report

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/protocol"
)

// datedName matches a workspace's report, state and patches of one try, as writeDocuments names them.
var datedName = regexp.MustCompile(`^([^@]+)(?:@[^@]+)?_(?:report|state|patches)_(\d{8}_\d{6})(?:\.md|\.json)?$`)

// datedKey is what the dated files of one try have in common.
type datedKey struct {
	target      protocol.Target
	name, stamp string
}

// PruneFiles removes the folders of the runs that expired chooses, with their dated files and zips in the
// workspaces, and returns how many. Expired gets a run's id and when its files were last written.
// What Portyard did not write stays, as does a zip that another run's folder holds.
func PruneFiles(state home.Home, expired func(run string, written time.Time) bool) (int, error) {
	runs, err := os.ReadDir(state.Runs())
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	var folders []string
	dated, unusedZips, usedZips := map[datedKey]bool{}, map[string]bool{}, map[string]bool{}
	for _, run := range runs {
		folder, zips := state.Run(run.Name()), usedZips
		if jobs, ok := expiredJobs(folder, expired); ok {
			folders, zips = append(folders, folder), unusedZips
			addDatedKeys(dated, jobs)
		}
		names, _ := fs.Glob(os.DirFS(folder), "outputs/*/*.zip") // The pattern is well formed.
		for _, name := range names {
			zips[filepath.Base(name)] = true
		}
	}
	if len(folders) == 0 {
		return 0, err
	}
	for _, target := range []protocol.Target{protocol.TargetQEMU, protocol.TargetNative} {
		err = errors.Join(err,
			removeEntries(filepath.Join(state.Workspace(target), "output"), func(name string) bool {
				match := datedName.FindStringSubmatch(name)
				return match != nil && dated[datedKey{target, match[1], match[2]}]
			}),
			removeEntries(filepath.Join(state.Workspace(target), "packages"), func(name string) bool {
				return unusedZips[name] && !usedZips[name]
			}))
	}
	// The folders go last, since they alone say which of the workspace's files are theirs.
	if err != nil {
		return 0, err
	}
	for removed, folder := range folders {
		if err := fileutil.RemoveTree(folder); err != nil {
			return removed, err
		}
	}
	return len(folders), nil
}

// expiredJobs returns the jobs of a run's folder, if Portyard wrote it and it has expired.
func expiredJobs(folder string, expired func(string, time.Time) bool) ([]protocol.JobRecord, bool) {
	path := filepath.Join(folder, "session.json")
	if info, err := os.Stat(path); err != nil || !expired(filepath.Base(folder), info.ModTime()) {
		return nil, false
	}
	var session struct {
		Manifest protocol.Object      `json:"manifest"`
		Jobs     []protocol.JobRecord `json:"jobs"`
	}
	content, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(content, &session) != nil {
		return nil, false
	}
	return session.Jobs, session.Manifest.Name != ""
}

func addDatedKeys(keys map[datedKey]bool, jobs []protocol.JobRecord) {
	for _, job := range jobs {
		for _, job.Attempt = range append(slices.Clip(job.Earlier), job.Attempt) {
			port := Port{Job: job}
			keys[datedKey{job.Target, port.name(), port.stamp()}] = true
		}
	}
}

func removeEntries(dir string, chosen func(name string) bool) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if chosen(entry.Name()) {
			err = errors.Join(err, fileutil.RemoveTree(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
