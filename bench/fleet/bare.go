package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/portyard/portyard/jetstream"
)

const bareName = "bare"

// timeBare times the least that a fenced queue can do with synced writes: pull a message, create a
// key, update it by compare-and-swap, and acknowledge. Filling the queue is not timed.
func timeBare(ctx context.Context, dir string, jobs int) (time.Duration, error) {
	child, err := startChild("child-server", dir)
	if err != nil {
		return 0, err
	}
	defer child.stop()
	url, err := os.ReadFile(filepath.Join(dir, "url"))
	if err != nil {
		return 0, err
	}
	var workers []bareWorker
	for i := range *nodeCount {
		conn, err := nats.Connect(string(url), nats.Timeout(time.Minute))
		if err != nil {
			return 0, err
		}
		defer conn.Close()
		js, err := natsjs.New(conn, natsjs.WithDefaultTimeout(time.Minute))
		if err == nil && i == 0 {
			err = fillBareQueue(ctx, js, jobs)
		}
		if err != nil {
			return 0, err
		}
		queue, queueErr := js.Consumer(ctx, bareName, bareName)
		records, recordsErr := js.KeyValue(ctx, bareName)
		if err := errors.Join(queueErr, recordsErr); err != nil {
			return 0, err
		}
		workers = append(workers, bareWorker{queue, records})
	}
	var taken atomic.Int64
	began := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for _, w := range workers {
		group.Go(func() (err error) {
			for err == nil && taken.Add(1) <= int64(jobs) {
				err = w.cycle(ctx)
			}
			return err
		})
	}
	err = group.Wait()
	return time.Since(began), err
}

func fillBareQueue(ctx context.Context, js natsjs.JetStream, jobs int) error {
	stream, err := js.CreateStream(ctx, natsjs.StreamConfig{Name: bareName, Subjects: []string{bareName}, Retention: natsjs.WorkQueuePolicy})
	if err != nil {
		return err
	}
	_, queueErr := stream.CreateConsumer(ctx, natsjs.ConsumerConfig{Durable: bareName, AckPolicy: natsjs.AckExplicitPolicy, AckWait: time.Hour})
	_, recordsErr := js.CreateKeyValue(ctx, natsjs.KeyValueConfig{Bucket: bareName})
	err = errors.Join(queueErr, recordsErr)
	for i := 0; i < jobs && err == nil; i++ {
		_, err = js.Publish(ctx, bareName, []byte(strconv.Itoa(i)))
	}
	return err
}

type bareWorker struct {
	queue   natsjs.Consumer
	records natsjs.KeyValue
}

func (w bareWorker) cycle(ctx context.Context) error {
	message, err := w.queue.Next()
	if err != nil {
		return err
	}
	key := string(message.Data())
	revision, err := w.records.Create(ctx, key, []byte("claimed"))
	if err != nil {
		return err
	}
	if _, err := w.records.Update(ctx, key, []byte("done"), revision); err != nil {
		return err
	}
	return message.DoubleAck(ctx)
}

// serveBare listens on loopback without TLS or keys, which favours the baseline.
func serveBare(ctx context.Context, dir string) error {
	bare, err := jetstream.StartServer(ctx, jetstream.ServerConfig{
		Dir:       filepath.Join(dir, "store"),
		Configure: func(options *server.Options) { options.DontListen, options.Port = false, server.RANDOM_PORT },
	})
	if err != nil {
		return err
	}
	defer bare.Close()
	return announce(ctx, dir, bare)
}
