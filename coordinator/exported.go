package coordinator

import (
	"context"
	"errors"
	"net/url"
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
	hook := Webhook{URL: strings.TrimSpace(os.Getenv("PORTYARD_WEBHOOK_URL")), Secret: os.Getenv("PORTYARD_WEBHOOK_SECRET")}
	if hook.URL == "" {
		return hook, nil
	}
	if parsed, err := url.Parse(hook.URL); err != nil || parsed.Host == "" || (parsed.Scheme != "https" && parsed.Scheme != "http") {
		return Webhook{}, errors.New("PORTYARD_WEBHOOK_URL must start with https:// or http:// and name a host")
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
