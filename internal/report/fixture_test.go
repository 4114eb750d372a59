package report_test

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/portyard/portyard/internal/home"
	"github.com/portyard/portyard/internal/port/patch"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

const (
	runID = "20260812-153045+0800-smoke-ab12"
	// stamp is ended, in the run's zone.
	stamp   = "20260812_153145"
	program = "\x7fELF the program"
)

var (
	started = time.Date(2026, 8, 12, 7, 30, 45, 0, time.UTC)
	ended   = started.Add(time.Minute)
)

// memoryStore holds one result and its objects.
type memoryStore struct {
	result  protocol.Result
	objects map[string][]byte
}

func (s *memoryStore) Result(context.Context, protocol.JobRecord) (protocol.Result, error) {
	return s.result, nil
}

func (s *memoryStore) Open(_ context.Context, object protocol.Object) (io.ReadCloser, error) {
	content, found := s.objects[object.Name]
	if !found {
		return nil, fs.ErrNotExist
	}
	return io.NopCloser(bytes.NewReader(content)), nil
}

// fixture is a repaired port that passed. Tests change it before they write.
type fixture struct {
	*testing.T
	*memoryStore
	job    protocol.JobRecord
	writer *report.Writer
}

type entry struct {
	name, content, link string
	mode                int64
}

func packed(t *testing.T, entries ...entry) []byte {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, entry := range entries {
		header := &tar.Header{Name: entry.name, Mode: entry.mode, Size: int64(len(entry.content)), ModTime: started}
		if entry.link != "" {
			header.Typeflag, header.Linkname = tar.TypeSymlink, entry.link
		}
		must(t, archive.WriteHeader(header))
		_, err := archive.Write([]byte(entry.content))
		must(t, err)
	}
	must(t, archive.Close())
	return buffer.Bytes()
}

var builtFiles = []entry{
	{name: "tree/zip.c", content: "new\n", mode: 0o644},
	{name: "tree/_build/minizip", content: program, mode: 0o755},
	{name: "tree/vendor/.git/config", content: "[core]", mode: 0o644},
	{name: "tree/alias", link: "zip.c"},
	{name: "stage/usr/lib/libz.so.1", content: program, mode: 0o755},
	{name: "stage/usr/lib/libz.so", link: "libz.so.1"},
	{name: "system/root/go/bin/tool", content: program, mode: 0o700},
}

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func newFixture(t *testing.T) *fixture {
	usage := protocol.Usage{Calls: 1, TokensIn: 1200, TokensOut: 80, CostUSD: 0.0125}
	source := protocol.Source{Kind: protocol.SourceGit, URL: "https://example.org/Madler/zlib.git", Revision: "0123abcd"}
	var artifacts []protocol.Artifact
	for _, path := range []string{"tree/_build/minizip", "stage/usr/lib/libz.so.1", "system/root/go/bin/tool"} {
		artifacts = append(artifacts, protocol.Artifact{
			Path: path, Type: "binary", Arch: "riscv64", ABI: "lp64d", Size: int64(len(program)), SHA256: sum(program), Role: "primary",
		})
	}
	var trace bytes.Buffer
	for index, event := range []protocol.Event{
		{Kind: protocol.EventPhase, Name: "build"},
		{Kind: protocol.EventCommand, Text: "cd _build\nmake", ExitCode: 2, Seconds: 3},
		{Kind: protocol.EventLLM, LLM: &protocol.LLMCall{
			ID: "call_0a1b2c3d", Role: "fixer", Model: "small", Prompt: strings.Repeat("é", 10007), Response: "a patch", Usage: usage,
		}},
		{Kind: protocol.EventRepair, Name: "small", Text: "guard the intrinsics"},
		{Kind: protocol.EventCommand, Text: "make", Seconds: 4},
	} {
		event.Version, event.Time = protocol.Version, started.Add(time.Duration(index)*time.Second)
		must(t, json.NewEncoder(&trace).Encode(event))
	}
	store := &memoryStore{
		objects: map[string][]byte{"log": []byte("cc -c zip.c\n"), "trace": trace.Bytes(), "outputs": packed(t, builtFiles...)},
		result: protocol.Result{
			Version: protocol.Version, Name: "zlib", Platform: "debian", Target: protocol.TargetQEMU, Source: source,
			Status: protocol.StatusPass, Node: "local", StartedAt: started, Phases: []protocol.PhaseTime{{Name: "build", Seconds: 7}},
			Repairs: []protocol.Repair{{
				Origin: protocol.OriginLLM, Name: "small", Summary: "guard the intrinsics", Kept: true,
				Failure: protocol.Failure{Cause: protocol.CauseIntrinsics, Message: "immintrin.h: No such file"},
			}},
			Recipe: &protocol.Recipe{
				Version: protocol.Version, BuildSystem: "cmake", Packages: []string{"libbz2-dev"}, Concessions: []string{"no SIMD"},
				Steps: []protocol.Step{{Phase: protocol.PhaseConfigure, Command: "cmake -B _build"},
					{Phase: protocol.PhaseBuild, Command: "cd _build && make"}},
				Patches: []protocol.Patch{{
					Title: "Guard the intrinsics", Diff: patch.FileDiff("zip.c", "old\n", "new\n"),
					Error: "immintrin.h: No such file", Reason: "The header is x86's.", Origin: protocol.OriginLLM,
				}},
			},
			Environment: protocol.Environment{Image: "portyard-debian", Tools: map[string]string{"gcc": "14.2.0"}},
			Survey: protocol.Survey{Findings: []protocol.Finding{{Kind: "intrinsics",
				Severity: "high", File: "zip.c", Line: 7, Snippet: "#include <immintrin.h>"}}},
			Verification: &protocol.Verification{
				Status: protocol.Verified, Reason: "3 riscv64 outputs", RISCV64: artifacts,
				Counts: protocol.Counts{RISCV64: 3}, ABIWarnings: []string{"soft float"},
			},
			Tests: &protocol.Tests{Status: protocol.TestsPassed, Framework: "ctest", Command: "ctest",
				DurationSeconds: 2, TimeoutSeconds: 600, OutputTail: "100% passed"},
		},
	}
	job := protocol.JobRecord{
		ID: runID + ".0", Run: runID, Name: "zlib", URL: source.URL, Platform: "debian", State: protocol.JobDone,
		Attempt: protocol.Attempt{
			Target: protocol.TargetQEMU, Source: source, Status: protocol.StatusPass, Node: "local", StartedAt: started, FinishedAt: ended,
			DurationSeconds: 60, Attempts: 1, Usage: usage, Result: &protocol.Object{},
			Objects: map[string]protocol.Object{"log": {Name: "log"}, "trace": {Name: "trace"}, "outputs": {Name: "outputs"}},
		},
	}
	writer := &report.Writer{Home: home.Home{Root: t.TempDir()}, Store: store, Run: runID, Zip: true}
	must(t, writer.Begin())
	return &fixture{t, store, job, writer}
}

func (f *fixture) fail() {
	f.job.Status, f.job.Cause, f.job.Message = protocol.StatusFail, protocol.CauseLink, "undefined reference to `crc'"
	f.result.Failure = &protocol.Failure{Cause: f.job.Cause, Phase: protocol.PhaseBuild, Message: f.job.Message, Excerpt: "ld: zip.o\n" + f.job.Message}
	f.result.Verification, f.result.Tests = nil, nil
}

func (f *fixture) unverify() {
	f.job.Status, f.job.Cause = protocol.StatusUnverified, protocol.CauseNoOutput
	f.result.Verification = &protocol.Verification{Status: protocol.Unverified, Reason: "no outputs"}
}

func (f *fixture) cache() {
	f.job.Cached, f.job.From = true, "earlier.0"
	f.job.DurationSeconds, f.job.Attempts, f.job.Usage = 0, 0, protocol.Usage{}
}

func (f *fixture) interrupt() {
	f.job.Status, f.job.Cause = protocol.StatusSkipped, protocol.CauseCancelled
	f.result.Status, f.result.Cause, f.result.Verification, f.result.Tests = f.job.Status, f.job.Cause, nil, nil
	f.job.State, f.job.Earlier, f.job.Attempt = protocol.JobQueued, []protocol.Attempt{f.job.Attempt}, protocol.Attempt{Target: protocol.TargetQEMU}
}

func (f *fixture) write() report.Row {
	f.Helper()
	row, err := f.writer.Write(f.Context(), f.job)
	must(f.T, err)
	return row
}

func (f *fixture) port() report.Port {
	port, err := report.Load(f.Context(), f.memoryStore, f.job, protocol.JobSpec{})
	must(f.T, err)
	return port
}

func (f *fixture) path(name string) string { return filepath.Join(f.writer.Home.Root, name) }

func (f *fixture) read(name string) string {
	f.Helper()
	content, err := os.ReadFile(f.path(name))
	must(f.T, err)
	return string(content)
}

// files maps every file below a folder of the home to its content.
func (f *fixture) files(folder string) map[string]string {
	files := map[string]string{}
	must(f.T, fs.WalkDir(os.DirFS(f.path(folder)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = f.read(filepath.Join(folder, name))
		}
		return err
	}))
	return files
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inOrder checks that text holds each part after the one before.
func inOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", part, text)
		}
	}
}

func decode(t *testing.T, text string) map[string]any {
	t.Helper()
	var document map[string]any
	must(t, json.Unmarshal([]byte(text), &document))
	return document
}

func hasKeys(t *testing.T, object any, keys string) {
	t.Helper()
	for key := range strings.FieldsSeq(keys) {
		if _, found := object.(map[string]any)[key]; !found {
			t.Errorf("the key %q is missing", key)
		}
	}
}
