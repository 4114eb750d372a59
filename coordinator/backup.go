package coordinator

import (
	"context"
	"errors"

	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// Outputs returns the names of the objects that hold only build outputs or sandbox images, which a
// build can make again.
func Outputs(ctx context.Context, store *jetstream.Store) (map[string]bool, error) {
	names := map[string]bool{}
	jobs, jobsErr := store.Bucket(ctx, "jobs")
	named, namedErr := store.Bucket(ctx, "names")
	if err := errors.Join(jobsErr, namedErr); err != nil {
		return nil, err
	}
	jobsErr = jobs.Each(ctx, ">", func(stored jetstream.Record) error {
		var record protocol.JobRecord
		err := stored.Decode(&record)
		for _, try := range append(record.Earlier, record.Attempt) {
			names[try.Objects[protocol.ObjectOutputs].Name] = true
		}
		return err
	})
	namedErr = named.Each(ctx, namedImage+".*", func(stored jetstream.Record) error {
		var image namedObject
		err := stored.Decode(&image)
		names[image.Object.Name] = true
		return err
	})
	return names, errors.Join(jobsErr, namedErr)
}
