package jetstream

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
)

var backups = flag.Int("backups", 25, "how many backups to take of a store that is being written")

func fillBucket(t *testing.T, store *Store, name string, count int, value string) *Bucket {
	t.Helper()
	bucket, err := store.Bucket(t.Context(), name)
	succeeds(t, err)
	for i := range count {
		succeeds(t, bucket.Put(t.Context(), fmt.Sprint("key", i), value))
	}
	return bucket
}

func TestBackupsUnderWritesAreWhole(t *testing.T) {
	const records, hotKeys, writesASecond = 1008, 8, 200
	store := storeForBackup(t)
	bucket := fillBucket(t, store, "jobs", records, strings.Repeat("x", 300))
	ctx, stop := context.WithCancel(t.Context())
	var writers errgroup.Group
	var writes atomic.Int64
	began, pace := time.Now(), rate.NewLimiter(writesASecond, writesASecond)
	pace.AllowN(began, writesASecond)
	for key := range hotKeys {
		writers.Go(func() error {
			for pace.Wait(ctx) == nil {
				if err := bucket.Put(t.Context(), fmt.Sprint("key", key), writes.Add(1)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for round := range *backups {
		var backup bytes.Buffer
		_, err := store.Backup(ctx, &backup, BackupConfig{})
		succeeds(t, err)
		keys := map[string]bool{}
		summary, err := backupReader{record: func(_, key string, _ []byte) error {
			keys[key] = true
			return nil
		}}.read(&backup)
		if err != nil || len(keys) != records || summary.Records != records || summary.LeftOut != 0 {
			t.Errorf("backup %d has %d keys of %d: %+v, %v", round, len(keys), records, summary, err)
		}
	}
	stop()
	succeeds(t, writers.Wait())
	t.Logf("%d backups under %.0f writes a second", *backups, float64(writes.Load())/time.Since(began).Seconds())
}

func TestAListingOfMoreThanOnePage(t *testing.T) {
	t.Parallel()
	const records = server.JSMaxSubjectDetails + 500
	store := startCluster(t, 1).open(t)
	bucket := fillBucket(t, store, "test", 0, "")
	for i := range records {
		// Now and then an acknowledgement keeps the server's intake from overflowing.
		if key := fmt.Sprint("key", i); i%5000 == 0 || i == records-1 {
			succeeds(t, bucket.Put(t.Context(), key, 1))
		} else {
			succeeds(t, store.conn.nats.Publish(bucket.subject(key), []byte("1")))
		}
	}
	listed := 0
	succeeds(t, bucket.Each(t.Context(), ">", func(Record) error {
		listed++
		return nil
	}))
	if listed != records {
		t.Errorf("listed %d of %d records", listed, records)
	}
}

func TestAListingFollowsWhatChangesUnderIt(t *testing.T) {
	_, store := startStore(t, StoreConfig{})
	ctx := t.Context()
	bucket := fillBucket(t, store, "test", 60, strings.Repeat("x", batchBytes/20))
	seen := map[string]string{}
	succeeds(t, bucket.Each(ctx, ">", func(record Record) error {
		if _, twice := seen[record.Key]; twice {
			t.Errorf("%s was visited twice", record.Key)
		}
		if len(seen) == 0 {
			for i := 30; i < 59; i++ {
				succeeds(t, bucket.Delete(ctx, fmt.Sprint("key", i)))
			}
			succeeds(t, bucket.Put(ctx, "key0", "late"))
			succeeds(t, bucket.Put(ctx, "key59", "new"))
		}
		seen[record.Key] = string(record.data[:5])
		return nil
	}))
	if len(seen) != 31 || seen["key59"] != `"new"` || len(store.Damage()) > 0 {
		t.Errorf("listed %d of 31 records, key59 as %s, with the damage %v", len(seen), seen["key59"], store.Damage())
	}
}
