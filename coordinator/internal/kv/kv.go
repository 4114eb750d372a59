// Package kv holds what the coordinator's packages share for keeping records in buckets.
package kv

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/portyard/portyard/jetstream"
)

// MaxText is the most bytes of a message that a record keeps.
const MaxText = 500

// Token turns any text into one token of a key.
func Token(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:12])
}

// Shorten cuts text to a limit in bytes, and marks the cut.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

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
