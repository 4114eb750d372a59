package released

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// An archive with a checksum is pinned without a request, so the host is never asked.
var packages = `[
	{"name": "hello", "url": "https://example.invalid/hello-1.0.tar.gz", "sha256": "` + strings.Repeat("1", 64) + `",
	 "expect": ["hello"], "workload": "./hello", "optimize": true,
	 "recipe": {"build_system": "make", "toolchains": ["go"], "steps": [{"phase": "build", "command": "make"}]}},
	{"name": "broken", "url": "https://example.invalid/broken-1.0.tar.gz", "sha256": "` + strings.Repeat("2", 64) + `"}]`

// night submits the packages as the release's client would, and returns the jobs once they have ended.
func (f *fleet) night(id string) []protocol.JobRecord {
	f.t.Helper()
	f.ask(f.t, `NATS submit {"id": "`+id+`", "name": "nightly", "max_age_seconds": 2000000000,
		"options": {"no_llm": true, "isa": "rv64gc"}, "packages": `+packages+`}`)
	f.ask(f.t, "run --resume="+id+" --server tls://"+f.server+" --credentials home/credentials/operator.json")
	var reply struct{ Jobs []protocol.JobRecord }
	check(f.t, json.Unmarshal(f.ask(f.t, "GET /runs/"+id+"/jobs"), &reply))
	return reply.Jobs
}

var stateWritten sync.Once

// writeState has the release write its home, a backup of it, and a node's join file. Their keys guard nothing else.
func writeState(t *testing.T) {
	f := newFleet(t)
	f.start()
	f.ask(t, "node add builder")
	stopNode := f.startNode()
	f.night("first")
	f.night("second")
	// Its list is missing, so a firing that is owed when a test opens the home starts nothing.
	f.write("gone.json", []byte(`{"$schema_version": 1, "packages": `+packages+`}`))
	f.ask(t, "schedule add yearly --cron @yearly --list gone.json")
	stopNode()
	f.ask(t, "backup backup")
	f.stop()
	golden(t, "join.json", func() []byte { return f.read("builder.json") })
	golden(t, "backup", func() []byte { return f.read("backup") })
	golden(t, "home.zip", func() []byte {
		check(t, os.RemoveAll(filepath.Join(f.home, "workspace")))
		var packed bytes.Buffer
		archive := zip.NewWriter(&packed)
		check(t, archive.AddFS(os.DirFS(f.home)))
		check(t, archive.Close())
		return packed.Bytes()
	})
}

// releasedFleet returns a fleet with the release's files at hand, and an empty home.
func releasedFleet(t *testing.T) *fleet {
	t.Helper()
	if *update {
		stateWritten.Do(func() { t.Run("write", writeState) })
	}
	f := newFleet(t)
	for name, stored := range map[string]string{"builder.json": "join.json", "backup": "backup"} {
		content, err := os.ReadFile(filepath.Join("testdata", stored))
		check(t, err)
		f.write(name, content)
	}
	f.write("list.json", []byte(`{"$schema_version": 1, "packages": `+packages+`}`))
	return f
}

func (f *fleet) unpackHome() {
	f.t.Helper()
	archive, err := zip.OpenReader("testdata/home.zip")
	check(f.t, err)
	defer archive.Close()
	check(f.t, os.CopyFS(f.home, archive))
}

var notInFileName = regexp.MustCompile(`[^A-Za-z0-9.]+`)

func fileName(request string) string {
	return strings.Trim(notInFileName.ReplaceAllString(request, "-"), "-.")
}

// stored are the requests whose replies come from the store alone, so that every value must be the release's.
var stored = []string{
	"runs", "history hello", "logs first broken", "cache show hello", "nodes --members",
	"GET /runs/first/jobs", "GET /jobs/first.0", "GET /jobs/second.1/trace", "GET /jobs/first.0/files/recipe.json",
	"NATS cache {}", `NATS fixes ""`,
}

func TestStoredStateOpensWhole(t *testing.T) {
	for name, open := range map[string]func(*fleet){
		"home":   (*fleet).unpackHome,
		"backup": func(f *fleet) { f.ask(f.t, "restore backup") },
	} {
		t.Run(name, func(t *testing.T) {
			f := releasedFleet(t)
			open(f)
			f.start()
			for _, request := range stored {
				today := f.ask(t, request)
				wantWhole(t, request+": ", golden(t, "stored/"+fileName(request)+".json", func() []byte {
					return marshal(t, parse(t, today))
				}), today)
			}
			if !bytes.Contains(f.ask(t, "schedule list"), []byte(`"@yearly"`)) {
				t.Errorf("the schedule is lost: %s", f.ask(t, "schedule list"))
			}
			f.startNode()
			// What a weaker verifier passed, or fewer rules failed, must be built again.
			sameVerifier := protocol.VerifierVersion == 1
			sameRules := sameVerifier && protocol.RulesVersion == 1
			jobs := f.night("third")
			if pass := jobs[0]; pass.Status != protocol.StatusPass || pass.Cached != sameVerifier {
				t.Errorf("hello is %s with cached %t, want PASS with %t", pass.Status, pass.Cached, sameVerifier)
			}
			if fail := jobs[1]; fail.Status != protocol.StatusFail || fail.Carried != sameRules {
				t.Errorf("broken is %s with carried %t, want FAIL with %t", fail.Status, fail.Carried, sameRules)
			}
		})
	}
}

func TestAJoinFileOpensWhole(t *testing.T) {
	f := releasedFleet(t)
	file, err := jetstream.ReadJoinFile(filepath.Join(f.dir, "builder.json"))
	check(t, err)
	wantWhole(t, "join file", f.read("builder.json"), marshal(t, file))
}

// The node is the release's, so its proofs must get the release's keys whatever today's versions are.
// An input that is new since then may enter a key only when it is set.
func TestCacheKeysAreTheReleases(t *testing.T) {
	f := releasedFleet(t)
	f.start()
	check(t, os.Remove(filepath.Join(f.dir, "builder.json")))
	f.ask(t, "node add builder")
	stopNode := f.startNode()
	f.night("first")
	stopNode()
	f.stop()

	server, err := jetstream.StartServer(f.ctx, jetstream.ServerConfig{Dir: filepath.Join(f.home, "store")})
	check(t, err)
	defer server.Close()
	conn, err := server.Connect(f.ctx, "")
	check(t, err)
	defer conn.Close()
	store, err := jetstream.OpenStore(f.ctx, conn, jetstream.StoreConfig{})
	check(t, err)
	keys := map[string]string{}
	for _, name := range []string{"cache", "setbacks"} {
		bucket, err := store.Bucket(f.ctx, name)
		check(t, err)
		check(t, bucket.Each(f.ctx, ">", func(record jetstream.Record) error {
			var value struct {
				Proofs []protocol.Proof
				Last   *protocol.Proof
			}
			err := record.Decode(&value)
			if value.Last != nil {
				value.Proofs = append(value.Proofs, *value.Last)
			}
			for _, proof := range value.Proofs {
				keys[proof.Name+"'s record"], keys[proof.Name+"'s inputs"] = name+" "+record.Key, proof.Inputs
			}
			return err
		}))
	}
	if len(keys) != 4 {
		t.Fatalf("the cache holds %q, want one pass and one failure", slices.Sorted(maps.Keys(keys)))
	}
	today := marshal(t, keys)
	wantWhole(t, "cache key", golden(t, "cache-keys.json", func() []byte { return today }), today)
}
