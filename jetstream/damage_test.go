package jetstream

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/protocol"
)

var (
	damageSeed   = flag.Uint64("seed", 1, "seed of the places that are damaged")
	damageRounds = flag.Int("rounds", 1, "how often each kind of file is damaged in each way")
)

const streamsPath = "jetstream/$G/streams/"

var testLane = protocol.Lane{Platform: "debian", Target: protocol.TargetQEMU}

// openOwned opens a store as the coordinator does, in the server's process.
func openOwned(t *testing.T, dir string) (*Server, *Store) {
	t.Helper()
	server, err := StartServer(t.Context(), ServerConfig{Dir: dir})
	succeeds(t, err)
	t.Cleanup(server.Close)
	conn, err := server.Connect(t.Context(), "")
	succeeds(t, err)
	t.Cleanup(conn.Close)
	store, err := OpenStore(t.Context(), conn, StoreConfig{})
	succeeds(t, err)
	return server, store
}

// contentsOf maps each record to its value, and each object that is whole to nothing.
func contentsOf(t *testing.T, store *Store) map[string]string {
	t.Helper()
	contents := map[string]string{}
	names, err := store.bucketNames(t.Context())
	succeeds(t, err)
	for _, name := range names {
		bucket, err := store.Bucket(t.Context(), name)
		succeeds(t, err)
		succeeds(t, bucket.Each(t.Context(), ">", func(record Record) error {
			contents[name+"."+record.Key] = string(record.data)
			return nil
		}))
	}
	objects, err := store.Objects.List(t.Context())
	succeeds(t, err)
	for _, object := range objects {
		whole, err := store.Objects.Whole(t.Context(), object.Object)
		if succeeds(t, err); whole {
			contents[object.Name] = "whole"
		}
	}
	return contents
}

// wornStores returns one store's files after a clean stop and after a kill, and what it holds.
func wornStores(t *testing.T) (dirs map[string]string, contents map[string]string) {
	ctx := t.Context()
	dirs = map[string]string{"stopped": t.TempDir(), "killed": t.TempDir()}
	for _, value := range []string{"old", "new"} {
		server, store := openOwned(t, dirs["stopped"])
		bucket := fillBucket(t, store, "jobs", 40, strings.Repeat(value, 100))
		_, err := bucket.Swap(ctx, "swapped."+value, value, 0)
		succeeds(t, err)
		succeeds(t, bucket.Delete(ctx, "key7"))
		succeeds(t, bucket.Put(ctx, "last", value))
		for _, size := range []int{100, 3000, ChunkBytes + 5000} {
			_, err := store.Objects.PutBytes(ctx, bytes.Repeat([]byte(value), size/3))
			succeeds(t, err)
		}
		succeeds(t, store.conn.StageChunk(ctx, "batch."+value, 0, make([]byte, 2000)))
		takeAnOffer(t, store)
		// Every write is synced, so a copy of an idle store is what a kill leaves, with the first stop's index.
		if contents = contentsOf(t, store); value == "new" {
			state := filepath.Join(dirs["stopped"], streamsPath, queueStream, "obs", laneConsumer(testLane), "o.dat")
			await(t, "the consumer's state", func() bool {
				_, err := os.Stat(state)
				return err == nil && os.RemoveAll(dirs["killed"]) == nil && os.CopyFS(dirs["killed"], os.DirFS(dirs["stopped"])) == nil
			})
		}
		server.Close()
	}
	return dirs, contents
}

func takeAnOffer(t *testing.T, store *Store) {
	t.Helper()
	succeeds(t, store.Queue.Open(t.Context(), testLane))
	succeeds(t, store.Queue.Offer(t.Context(), testLane, "job"))
	_, err := store.conn.Puller(testLane).Next(t.Context())
	succeeds(t, err)
}

// harms are the ways to damage a file. Nil removes it.
var harms = map[string]func(*rand.Rand, []byte) []byte{
	"flipped": func(random *rand.Rand, data []byte) []byte {
		data[random.IntN(len(data))] ^= 1 << random.IntN(8)
		return data
	},
	"overwritten": func(random *rand.Rand, data []byte) []byte {
		copy(data[random.IntN(len(data)):], "\xfe\xfe\xfe\xfe\xfe\xfe")
		return data
	},
	"cut":     func(random *rand.Rand, data []byte) []byte { return data[:random.IntN(len(data))] },
	"emptied": func(_ *rand.Rand, data []byte) []byte { return data[:0] },
	"removed": func(*rand.Rand, []byte) []byte { return nil },
}

// harmFile keeps the file's time, as a failing disk does.
func harmFile(t *testing.T, path string, harm func([]byte) []byte) {
	t.Helper()
	info, err := os.Stat(path)
	succeeds(t, err)
	data, err := os.ReadFile(path)
	succeeds(t, err)
	if data = harm(data); data == nil {
		succeeds(t, os.Remove(path))
		return
	}
	succeeds(t, os.WriteFile(path, data, 0o600))
	succeeds(t, os.Chtimes(path, info.ModTime(), info.ModTime()))
}

func TestDamageIsMendedOrNamed(t *testing.T) {
	t.Parallel()
	dirs, want := wornStores(t)
	const jobs, objects, consumer = streamsPath + "KV_portyard-jobs/", streamsPath + objectStream + "/", streamsPath + queueStream + "/obs/*/"
	files := []string{
		jobs + "msgs/*.blk", jobs + "msgs/index.db", jobs + "meta.inf", jobs + "meta.sum",
		objects + "msgs/*.blk", objects + "msgs/index.db", objects + "meta.inf",
		streamsPath + stagingStream + "/msgs/*.blk", streamsPath + stagingStream + "/meta.inf",
		streamsPath + queueStream + "/msgs/*.blk", streamsPath + queueStream + "/meta.inf",
		consumer + "o.dat", consumer + "meta.inf", consumer + "meta.sum",
		"acknowledged/KV_portyard-jobs", "sealed",
	}
	random := rand.New(rand.NewPCG(*damageSeed, 0))
	for _, end := range slices.Repeat([]string{"stopped", "killed"}, *damageRounds) {
		for _, pattern := range files {
			for _, harm := range slices.Sorted(maps.Keys(harms)) {
				if end == "killed" && pattern == "sealed" {
					continue
				}
				t.Run(fmt.Sprint(end, " ", strings.TrimPrefix(pattern, streamsPath), " ", harm), func(t *testing.T) {
					dir := t.TempDir()
					succeeds(t, os.CopyFS(dir, os.DirFS(dirs[end])))
					paths, err := filepath.Glob(filepath.Join(dir, pattern))
					if err != nil || len(paths) != 1 {
						t.Fatalf("the pattern matches %q: %v", paths, err)
					}
					harmFile(t, paths[0], func(data []byte) []byte { return harms[harm](random, data) })
					checkMendedOrNamed(t, dir, want, harm)
				})
			}
		}
	}
}

func checkMendedOrNamed(t *testing.T, dir string, want map[string]string, harm string) {
	inspected, err := InspectFiles(dir)
	succeeds(t, err)
	server, store := openOwned(t, dir)
	named := store.Damage()
	if len(inspected) != len(named) {
		t.Errorf("inspection found %v, and the start %v", inspected, named)
	}
	got := contentsOf(t, store)
	var changed []string
	for key := range maps.Keys(want) {
		if got[key] != want[key] {
			changed = append(changed, key)
		}
	}
	if lost := slices.IndexFunc(named, func(d Damage) bool { return d.Lost }); lost < 0 && !maps.Equal(got, want) {
		t.Errorf("%d entries became %d, and %q changed, but the only damage named is %v", len(want), len(got), changed, named)
	} else if lost >= 0 && harm != "removed" && named[lost].KeptAs == "" {
		t.Errorf("no copy was kept: %v", named[lost])
	}
	// Six bytes can straddle two messages.
	if most, local := map[string]int{"flipped": 1, "overwritten": 2}[harm]; local && len(changed) > most {
		t.Errorf("damage in one place cost %q", changed)
	}

	// The store works on, and its next start finds it sound and loses nothing more.
	takeAnOffer(t, store)
	fillBucket(t, store, "jobs", 3, "after")
	_, err = store.Objects.PutBytes(t.Context(), bytes.Repeat([]byte("new"), (ChunkBytes+5000)/3))
	succeeds(t, err)
	got = contentsOf(t, store)
	succeeds(t, store.ForgetDamage())
	server.Close()
	for _, stream := range []string{"KV_portyard-jobs", objectStream} {
		succeeds(t, os.Remove(filepath.Join(dir, streamsPath, stream, "msgs/index.db")))
	}
	if _, store = openOwned(t, dir); len(store.Damage()) > 0 || !maps.Equal(contentsOf(t, store), got) {
		t.Errorf("the next start has other contents, or the damage %v", store.Damage())
	}
}

func TestAWriteThatACrashCutShortIsNoDamage(t *testing.T) {
	t.Parallel()
	dirs, want := wornStores(t)
	harmFile(t, filepath.Join(dirs["killed"], streamsPath, "KV_portyard-jobs/msgs/1.blk"), func(data []byte) []byte {
		return append(data, data[:100]...)
	})
	if _, store := openOwned(t, dirs["killed"]); len(store.Damage()) > 0 || !maps.Equal(contentsOf(t, store), want) {
		t.Errorf("the store has other contents, or the damage %v", store.Damage())
	}
}

// startAndDamage damages a file behind the back of a server.
func startAndDamage(t *testing.T, stream, text string) (*Server, *Store, map[string]string) {
	t.Parallel()
	dirs, want := wornStores(t)
	server, store := openOwned(t, dirs["stopped"])
	runtime.GC() // The server holds the blocks that it read at its start by weak pointers.
	harmFile(t, filepath.Join(dirs["stopped"], streamsPath, stream, "msgs/1.blk"), func(data []byte) []byte {
		data[bytes.LastIndex(data[:len(data)*3/4], []byte(text))] ^= 1
		return data
	})
	return server, store, want
}

func backUp(t *testing.T, store *Store) (summary BackupSummary, leftOut []Damage) {
	t.Helper()
	var backup bytes.Buffer
	_, err := store.Backup(t.Context(), &backup, BackupConfig{OnLeftOut: func(d Damage) { leftOut = append(leftOut, d) }})
	succeeds(t, err)
	summary, err = CheckBackup(&backup)
	succeeds(t, err)
	return summary, leftOut
}

func TestARecordThatGoesBadInUseIsNamedAndThenMended(t *testing.T) {
	server, store, want := startAndDamage(t, "KV_portyard-jobs", "newnew")
	if got := contentsOf(t, store); len(got) != len(want)-1 || store.Misreads() != 1 {
		t.Errorf("read %d of %d, with %d misreads", len(got), len(want), store.Misreads())
	}
	if summary, leftOut := backUp(t, store); summary.LeftOut != 1 || !strings.HasPrefix(leftOut[0].Where, "record jobs.key") {
		t.Errorf("the backup is %+v, without %v", summary, leftOut)
	}
	if server.Broken() == nil {
		t.Error("the server does not ask to be started again")
	}
	server.Close()
	if _, store = openOwned(t, server.config.Dir); !maps.Equal(contentsOf(t, store), want) {
		t.Errorf("the record was not mended: %v", store.Damage())
	}
}

func TestADamagedObjectIsLeftOutAndStoredAgain(t *testing.T) {
	_, store, _ := startAndDamage(t, objectStream, "newnew")
	summary, leftOut := backUp(t, store)
	if summary.LeftOut != 1 || summary.Objects != 5 || len(store.Damage()) != 1 {
		t.Fatalf("the backup is %+v, without %v, and the damage %v", summary, leftOut, store.Damage())
	}
	content := bytes.Repeat([]byte("new"), (ChunkBytes+5000)/3)
	object, err := store.Objects.PutBytes(t.Context(), content)
	succeeds(t, err)
	got, err := io.ReadAll(store.Objects.Open(t.Context(), object))
	if err != nil || !bytes.Equal(got, content) || leftOut[0].Where != "object "+object.Name {
		t.Errorf("%s came back as %d bytes: %v", leftOut[0].Where, len(got), err)
	}
}
