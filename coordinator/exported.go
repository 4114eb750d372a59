package coordinator

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/portyard/portyard/coordinator/internal/compare"
	"github.com/portyard/portyard/coordinator/internal/cron"
	"github.com/portyard/portyard/coordinator/internal/kv"
	"github.com/portyard/portyard/coordinator/internal/notify"
	"github.com/portyard/portyard/coordinator/internal/retention"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// The parts of a comparison of two runs, as Client.Diff returns it.
type (
	Comparison   = compare.Comparison
	Difference   = compare.Difference
	Verdict      = compare.Verdict
	Disagreement = compare.Disagreement
	CauseGroup   = compare.CauseGroup
	InputChange  = compare.InputChange
)

// The kinds of InputChange.
const (
	ChangeSource  = compare.ChangeSource
	ChangeURL     = compare.ChangeURL
	ChangeImage   = compare.ChangeImage
	ChangePackage = compare.ChangePackage
	ChangeTool    = compare.ChangeTool
	ChangePatch   = compare.ChangePatch
	ChangeModel   = compare.ChangeModel
)

// The settings of Duties, and the reply of Client.Prune.
type (
	Webhook   = notify.Webhook
	Retention = retention.Retention
	Disk      = retention.Disk
	Pruned    = retention.Pruned
)

// WebhookFromEnv reads the webhook's settings. Without a URL, nothing is posted.
func WebhookFromEnv() (Webhook, error) {
	setting := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
	hook := Webhook{
		URL: setting("PORTYARD_WEBHOOK_URL"), Secret: os.Getenv("PORTYARD_WEBHOOK_SECRET"),
		Kind: setting("PORTYARD_WEBHOOK_KIND"), Dashboard: setting("PORTYARD_DASHBOARD_URL"),
	}
	if err := hook.Check(); hook.URL != "" && err != nil {
		return Webhook{}, err
	}
	return hook, nil
}

// CheckSchedule refuses a schedule whose name, times or deadline cannot work. It is for Portyard's own use.
func CheckSchedule(schedule protocol.Schedule) error { return cron.CheckSchedule(schedule) }

// Outputs returns the names of the objects that hold only build outputs or sandbox images, which a
// build can make again. It is for Portyard's own use.
func Outputs(ctx context.Context, store *jetstream.Store) (map[string]bool, error) {
	names := map[string]bool{}
	jobs, jobsErr := store.Bucket(ctx, "jobs")
	named, namedErr := store.Bucket(ctx, "names")
	if err := errors.Join(jobsErr, namedErr); err != nil {
		return nil, err
	}
	jobsErr = kv.Each(ctx, jobs, ">", func(record protocol.JobRecord, _ jetstream.Record) {
		for _, try := range append(record.Earlier, record.Attempt) {
			names[try.Objects[protocol.ObjectOutputs].Name] = true
		}
	})
	namedErr = kv.Each(ctx, named, kv.NamedImage+".*", func(image kv.NamedObject, _ jetstream.Record) { names[image.Object.Name] = true })
	return names, errors.Join(jobsErr, namedErr)
}
