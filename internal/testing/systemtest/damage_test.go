package systemtest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// missingList writes a list of sources that do not exist, whose jobs fail without a node.
func missingList(t *testing.T, entries int) string {
	t.Helper()
	var packages []string
	for i := range entries {
		packages = append(packages, fmt.Sprintf(`{"name": "p%d", "url": "./nowhere/p%[1]d"}`, i))
	}
	path := filepath.Join(t.TempDir(), "list.json")
	check(t, os.WriteFile(path, []byte(`{"$schema_version": 1, "packages": [`+strings.Join(packages, ",")+`]}`), 0o600))
	return path
}

// says runs a command, and requires its exit code and some words.
func says(t testing.TB, env []string, wantCode int, args string, words ...string) string {
	t.Helper()
	stdout, stderr := cli(t, env, wantCode, strings.Fields(args)...)
	for _, word := range words {
		if !strings.Contains(stdout+stderr, word) {
			t.Errorf("portyard %s does not say %q:\n%s%s", args, word, stdout, stderr)
		}
	}
	return stdout
}

// doctorOnTheStore returns the state of doctor's check of the store, whatever it makes of this machine.
func doctorOnTheStore(t *testing.T, env []string) string {
	t.Helper()
	stdout, _ := command(t, env, "portyard", "doctor", "--json").Output()
	var report struct {
		Checks []struct{ Name, State, Detail string }
	}
	check(t, json.Unmarshal(stdout, &report))
	for _, one := range report.Checks {
		if one.Name == "store" {
			return one.State + ": " + one.Detail
		}
	}
	return ""
}

func TestDamagedRecords(t *testing.T) {
	t.Parallel()
	f, list := newFarm(t), missingList(t, 50)
	f.start(t)
	for range 2 {
		cli(t, f.env, 1, "run", list, "--no-llm")
	}
	f.coordinator.kill()
	const jobs, runs = "KV_portyard-jobs/msgs/1.blk", "KV_portyard-runs/msgs/1.blk"
	// damaged returns a copy of the home with a file edited, after the kill or after a clean stop.
	damaged := func(t *testing.T, stopped bool, file string, edit func([]byte) []byte) []string {
		home := t.TempDir()
		env := []string{"PORTYARD_HOME=" + home}
		check(t, os.RemoveAll(filepath.Join(f.coordinator.home(), "store", "reserve")))
		check(t, os.CopyFS(filepath.Join(home, "store"), os.DirFS(filepath.Join(f.coordinator.home(), "store"))))
		if stopped {
			says(t, env, 0, "fsck", "The store is sound.")
		}
		editFile(t, streamFiles(t, home, file)[0], edit)
		return env
	}
	backUp := func(t *testing.T, env []string, words ...string) (summary jetstream.BackupSummary) {
		check(t, json.Unmarshal([]byte(says(t, env, 0, "backup --json "+filepath.Join(t.TempDir(), "backup"), words...)), &summary))
		return summary
	}
	whole := backUp(t, damaged(t, false, jobs, bytes.Clone))
	flip := func(data []byte) []byte {
		data[len(data)/4] ^= 1
		return data
	}
	for name, stopped := range map[string]bool{"after a kill": false, "after a stop": true} {
		for _, file := range []string{jobs, runs, "KV_portyard-jobs/meta.inf"} {
			t.Run("a flipped bit in "+file+" "+name+" is mended", func(t *testing.T) {
				env := damaged(t, stopped, file, flip)
				says(t, env, 1, "fsck", "can be mended", file)
				if saved := backUp(t, env, file); saved.Records != whole.Records || saved.Records < 102 {
					t.Errorf("the backup has %d of %d records", saved.Records, whole.Records)
				}
				says(t, env, 0, "status", file, "(mended)", "p49")
				says(t, env, 0, "diff --exit-code", "50 still failing")
				says(t, env, 0, "prune --keep 30d")
				says(t, env, 0, "fsck --repair", "nothing was lost", "/damaged/")
				if status := says(t, env, 0, "status"); strings.Contains(status, "damaged") {
					t.Errorf("the warning outlasts the repair:\n%s", status)
				}
			})
		}
		t.Run("jobs that are cut off "+name+" fail, and can be retried", func(t *testing.T) {
			env := damaged(t, stopped, jobs, func(data []byte) []byte { return data[:len(data)*3/4] })
			says(t, env, 0, "status", jobs, "of its 50 jobs are lost", "its record was lost")
			if diff := says(t, env, 0, "diff"); strings.Contains(diff, "no longer listed") {
				t.Errorf("lost jobs pass for removed ones:\n%s", diff)
			}
			if store := doctorOnTheStore(t, env); !strings.HasPrefix(store, "fail") || !strings.Contains(store, jobs) {
				t.Errorf("doctor says %s", store)
			}
			var report coordinator.StoreReport
			check(t, json.Unmarshal([]byte(says(t, env, 0, "fsck --repair --json")), &report))
			if _, err := os.Stat(report.Damage[0].KeptAs); err != nil || !report.Repaired {
				t.Errorf("the report is %+v: %v", report, err)
			}
			says(t, env, 0, "fsck", "The store is sound.")
			says(t, env, 1, "retry --cause internal")
			says(t, env, 0, "diff", "50 still failing")
		})
	}
	t.Run("the jobs of a lost run can be read again", func(t *testing.T) {
		env := damaged(t, true, runs, func(data []byte) []byte { return nil })
		says(t, env, 1, "status", runs)
		says(t, env, 1, "fsck", "its own record is lost")
		says(t, env, 0, "fsck --repair")
		says(t, env, 0, "status", "p49", "50 failed")
		says(t, env, 0, "fsck", "The store is sound.")
	})
}

// overwrite damages the objects that hold text beyond mending, while the coordinator is stopped.
func (f *farm) overwrite(t *testing.T, text []byte) {
	t.Helper()
	f.coordinator.signal(syscall.SIGTERM)
	f.coordinator.exitCode(t)
	found := false
	for _, path := range streamFiles(t, f.coordinator.home(), "OBJ_*/msgs/*.blk") {
		editFile(t, path, func(data []byte) []byte {
			found = found || bytes.Contains(data, text)
			return bytes.ReplaceAll(data, text, bytes.Repeat([]byte("X"), len(text)))
		})
	}
	if !found {
		t.Fatal("no object holds the text")
	}
	f.coordinator.start(t)
	eventually(t, "the coordinator", f.healthy)
}

func TestDamagedObjectsComeBack(t *testing.T) {
	t.Parallel()
	f := newFarm(t)
	f.start(t)
	f.addNodes(t, 1, true)
	packages := []protocol.Package{{Name: "one", URL: testbed.Tree(t, map[string]string{"a.c": "int a;"})}}
	port := func(t *testing.T, options protocol.Options) protocol.JobRecord {
		t.Helper()
		run, err := f.client.Submit(t.Context(), protocol.Submission{Packages: packages, RunSettings: protocol.RunSettings{Options: options}})
		check(t, err)
		var job protocol.JobRecord
		eventually(t, "the run to end", func() bool {
			now, _ := f.client.Run(t.Context(), run.ID)
			job, _ = f.client.Job(t.Context(), protocol.JobID(run.ID, 0))
			return now.Ended()
		})
		if job.Status != protocol.StatusPass {
			t.Fatalf("the job ended as %s: %s", job.Status, job.Message)
		}
		return job
	}
	middleOf := func(t *testing.T, object protocol.Object) []byte {
		t.Helper()
		content, err := f.client.Open(t.Context(), object)
		check(t, err)
		var whole bytes.Buffer
		_, err = whole.ReadFrom(content)
		check(t, err)
		return whole.Bytes()[whole.Len()/3:][:16]
	}
	first := port(t, protocol.Options{})
	t.Run("a source is left out of a backup, and uploaded again", func(t *testing.T) {
		f.overwrite(t, middleOf(t, *first.Source.Object))
		backup := filepath.Join(t.TempDir(), "backup")
		says(t, f.coordinator.env, 0, "backup "+backup, "Left out", first.Source.Object.Name)
		says(t, []string{"PORTYARD_HOME=" + t.TempDir()}, 0, "restore "+backup, "lacks 1 ")
		port(t, protocol.Options{Force: true})
	})
	t.Run("a cache hit on damaged outputs is no hit", func(t *testing.T) {
		if !port(t, protocol.Options{}).Cached {
			t.Fatal("there is no hit without damage")
		}
		outputs := first.Objects[protocol.ObjectOutputs]
		f.overwrite(t, middleOf(t, outputs))
		if port(t, protocol.Options{}).Cached {
			t.Error("the job was not built again")
		}
		middleOf(t, outputs)
		says(t, f.env, 0, "fsck --repair", outputs.Name)
		says(t, f.env, 0, "fsck", "The store is sound.")
	})
	t.Run("a running coordinator mends its files", func(t *testing.T) {
		editFile(t, streamFiles(t, f.coordinator.home(), "KV_portyard-cache/msgs/1.blk")[0], func(data []byte) []byte {
			data[100] ^= 1
			return data
		})
		says(t, f.env, 1, "fsck", "KV_portyard-cache")
		says(t, f.env, 0, "fsck --repair", "nothing was lost")
	})
}

func TestAKilledBackupLeavesNothingForGood(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	killed := newProcess(t, "backup", "portyard", "backup", filepath.Join(dir, "monday"))
	cli(t, killed.env, 1, "run", missingList(t, 1), "--no-llm")
	killed.arm(t, "backup")
	killed.start(t)
	eventually(t, "the backup to be written", func() bool { return killed.reached("backup") })
	killed.kill()
	cli(t, killed.env, 0, "backup", filepath.Join(dir, "tuesday"))
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 1 {
		t.Errorf("the folder holds %v: %v", entries, err)
	}

	t.Run("and one that does not read back is no success", func(t *testing.T) {
		killed.release("backup")
		killed.arm(t, "backup")
		killed.start(t)
		eventually(t, "the backup to be written", func() bool { return killed.reached("backup") })
		partial, err := filepath.Glob(filepath.Join(dir, ".*"))
		check(t, err)
		editFile(t, partial[0], func(data []byte) []byte { return data[:len(data)-1] })
		killed.release("backup")
		code := killed.exitCode(t)
		if entries, _ := os.ReadDir(dir); code != 1 || len(entries) != 1 {
			t.Errorf("it exited with %d, and the folder holds %v", code, entries)
		}
	})
}

func TestAFullDiskCanBeReadAndPruned(t *testing.T) {
	t.Parallel()
	f := newFarm(t)
	if !f.mountSmallDisk(t) {
		t.Skip("needs the right to mount a tmpfs")
	}
	f.start(t)
	f.addNodes(t, 1, true)
	blob := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(blob) // It never fails.
	cli(t, f.env, 0, "run", testbed.Tree(t, map[string]string{"blob": string(blob)}), testbed.Tree(t, map[string]string{"a.c": ""}))
	f.coordinator.kill()
	env := f.coordinator.env
	// Another program takes every byte that a command leaves free.
	for _, args := range []string{"status", "runs", "fsck", "prune --keep 1ms"} {
		stuff(t, f.coordinator.home())
		says(t, env, 0, args)
	}
	says(t, env, 0, "fsck", "The store is sound.")
	var disk syscall.Statfs_t
	if err := syscall.Statfs(f.coordinator.home(), &disk); err != nil || int64(disk.Bavail)*disk.Bsize < int64(len(blob)) {
		t.Errorf("pruning freed %d blocks: %v", disk.Bavail, err)
	}
}

// stuff writes to a file in dir until no byte more fits.
func stuff(t testing.TB, dir string) (remove func()) {
	path := filepath.Join(dir, "stuffing")
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	check(t, err)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	if check(t, file.Close()); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	return func() { check(t, os.Remove(path)) }
}
