package jetstream

import (
	"encoding/base64"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/portyard/portyard/jetstream/internal/storefiles"
)

// maxLoggedDamage bounds the log of a store that is damaged all over.
const maxLoggedDamage = 1000

// damageLog is the damage that nobody has dealt with.
type damageLog struct {
	// folder keeps it, unless the server is external.
	folder *storefiles.Folder

	mu    sync.Mutex
	known []Damage
}

func (l *damageLog) all() []Damage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.known)
}

func (l *damageLog) note(logger *slog.Logger, damage Damage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	same := func(known Damage) bool { return known.Where == damage.Where && known.Problem == damage.Problem }
	if len(l.known) >= maxLoggedDamage || slices.ContainsFunc(l.known, same) {
		return
	}
	l.known = append(l.known, damage)
	logDamage(logger, damage)
	if l.folder != nil {
		if err := l.folder.Log(damage); err != nil {
			logger.Warn("cannot keep a note of the damage", "error", err)
		}
	}
}

func logDamage(logger *slog.Logger, damage Damage) {
	logger.Warn("the store is damaged; see `portyard fsck`", "damage", damage.String())
}

func (l *damageLog) forget() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.known = nil; l.folder != nil {
		return l.folder.CloseLog()
	}
	return nil
}

// describeSubject names the record or object that a subject belongs to.
func describeSubject(subject string) string {
	if encoded, isObject := strings.CutPrefix(subject, metaSubject); isObject {
		name, _ := base64.URLEncoding.DecodeString(encoded) // Only metaSubjectOf makes these.
		return "object " + string(name)
	}
	return "record " + strings.TrimPrefix(subject, "$KV.portyard-")
}
