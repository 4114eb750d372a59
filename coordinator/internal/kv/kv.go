// Package kv holds what the coordinator's packages share for keeping records in buckets.
package kv

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// MaxText is the most bytes of a message that a record keeps.
const MaxText = 500

// Token turns any text into one token of a key.
func Token(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:12])
}

// Shorten cuts text to a limit in bytes, and marks the cut.
func Shorten(text string, limit int) string { return plain.CutBytes(text, limit, "…") }

// Each decodes every record whose key matches a pattern, and stops at the first that cannot be read.
func Each[T any](ctx context.Context, bucket *jetstream.Bucket, pattern string, visit func(T, jetstream.Record)) error {
	return bucket.Each(ctx, pattern, func(stored jetstream.Record) error {
		var value T
		err := stored.Decode(&value)
		if err == nil {
			visit(value, stored)
		}
		return err
	})
}

// JobIdentity tells the jobs of a run apart, and is the same for a job in every run of a list.
type JobIdentity struct {
	Name     string
	Platform protocol.Platform
	Target   protocol.Target
	Core     string
}

// IdentityOf uses the target that was asked for, since a job can move from QEMU to a board.
func IdentityOf(job protocol.JobRecord) JobIdentity {
	target := job.Target
	if len(job.Earlier) > 0 {
		target = job.Earlier[0].Target
	}
	return JobIdentity{job.Name, job.Platform, target, job.WantCore}
}

// NamedObject is a record of the names bucket. Its key starts with its kind.
type NamedObject struct {
	Version int             `json:"version"`
	Object  protocol.Object `json:"object"`
	By      string          `json:"by"`
	At      time.Time       `json:"at"`
}

// The kinds of object that are found by a name: uploaded sources by revision, images by the sandbox's key.
const (
	NamedSource = "source"
	NamedImage  = "image"
	// NamedPublished objects are what a repository was made from, and are never pruned.
	NamedPublished = "published"
)
