package repository

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/protocol"
)

// night is a Store of one run.
type night struct {
	t       testing.TB
	number  int
	jobs    []protocol.JobRecord
	specs   []protocol.JobSpec
	results []protocol.Result
	outputs map[string][]byte
}

func newNight(t testing.TB, number int) *night {
	return &night{t: t, number: number, outputs: map[string][]byte{}}
}

// pass adds an entry that installs files, each holding the night's number. Edit may change what is stored of it.
func (n *night) pass(name string, edit func(*protocol.Package, *protocol.Result), files ...string) *night {
	dir, inventory := n.t.TempDir(), protocol.Inventory{Version: protocol.Version}
	for _, file := range files {
		must(n.t, os.WriteFile(filepath.Join(dir, filepath.Base(file)), fmt.Append(nil, n.number), 0o644))
		inventory.Files = append(inventory.Files, protocol.ShippedFile{
			Path: "usr/local/" + file, From: "stage/" + filepath.Base(file), Dev: strings.HasPrefix(file, "include/"),
		})
	}
	encoded, err := json.Marshal(inventory)
	must(n.t, err)
	listed := filepath.Join(n.t.TempDir(), "inventory")
	must(n.t, os.WriteFile(listed, encoded, 0o644))
	var packed bytes.Buffer
	must(n.t, archive.Pack(context.Background(), &packed, archive.Root{Dir: listed, Prefix: protocol.OutputsInventory}, archive.Root{Dir: dir, Prefix: "stage"}))

	id, at := fmt.Sprint(name, n.number), time.Date(2026, 1, n.number, 0, 0, 0, 0, time.UTC)
	pkg := protocol.Package{Name: name}
	result := protocol.Result{
		Name: name, Platform: "debian", Status: protocol.StatusPass, Evidence: protocol.EvidenceRuns, StartedAt: at,
		Contents: &protocol.Contents{Version: protocol.Version, Files: len(files), Digest: id, ProjectVersion: "1.0"},
	}
	if edit != nil {
		edit(&pkg, &result)
	}
	n.outputs[id], n.results = packed.Bytes(), append(n.results, result)
	n.specs = append(n.specs, protocol.JobSpec{Package: pkg})
	n.jobs = append(n.jobs, protocol.JobRecord{Index: len(n.jobs), Name: name, Platform: result.Platform, State: protocol.JobDone, Attempt: protocol.Attempt{
		Status: result.Status, Evidence: result.Evidence, FinishedAt: at, Result: &protocol.Object{SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(id)))},
		Objects: map[string]protocol.Object{protocol.ObjectOutputs: {Name: id}},
	}})
	return n
}

func (n *night) Jobs(context.Context, string) ([]protocol.JobRecord, error) { return n.jobs, nil }

func (n *night) Manifest(context.Context, string) (protocol.Manifest, error) {
	return protocol.Manifest{Jobs: n.specs}, nil
}

func (n *night) Result(_ context.Context, job protocol.JobRecord) (protocol.Result, error) {
	return n.results[job.Index], nil
}

func (n *night) Open(_ context.Context, object protocol.Object) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(n.outputs[object.Name])), nil
}

func (*night) KeepPublished(context.Context, string, []protocol.Object) error { return nil }

// publisher keeps its repository and its home in one folder.
func (n *night) publisher(root string) Publisher {
	return Publisher{
		Publishing: protocol.Publishing{Dir: filepath.Join(root, "repo"), Keep: 1}, Store: n, Home: home.Home{Root: filepath.Join(root, "home")},
	}
}

// publish returns the rows by name.
func publish(t testing.TB, p Publisher) map[string]Row {
	t.Helper()
	report, err := p.Publish(context.Background(), "run")
	must(t, err)
	rows := map[string]Row{}
	for _, row := range report.Packages {
		rows[row.Name] = row
	}
	return rows
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, elements ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(elements...))
	must(t, err)
	return string(content)
}

func contains(t testing.TB, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("%q is missing from:\n%v", part, got)
		}
	}
}
