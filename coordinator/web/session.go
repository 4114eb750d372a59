package web

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/portyard/portyard/internal/base/fileutil"
)

const sessionLength = 30 * 24 * time.Hour

// sessions are cookies that the token signs, so that they outlast a restart. A cookie is not the token
// itself, since a browser shares its cookies among a host's ports.
type sessions struct {
	token string
	// dir, if set, has a file for each session that was ended early.
	dir   string
	ended sync.Map
}

func (s *sessions) sign(id string) string {
	mac := hmac.New(sha256.New, []byte(s.token))
	mac.Write([]byte("session " + id))
	return hex.EncodeToString(mac.Sum(nil))
}

// begin returns a cookie's value: EXPIRY-RANDOM.SIGNATURE.
func (s *sessions) begin(now time.Time) string {
	id := fmt.Sprintf("%d-%s", now.Add(sessionLength).Unix(), rand.Text())
	return id + "." + s.sign(id)
}

func expired(id string, now time.Time) bool {
	expiry, _, _ := strings.Cut(id, "-")
	seconds, err := strconv.ParseInt(expiry, 10, 64)
	return err != nil || now.Unix() > seconds
}

func (s *sessions) valid(cookie string, now time.Time) bool {
	id, signature, _ := strings.Cut(cookie, ".")
	if _, ended := s.ended.Load(id); ended || !same(signature, s.sign(id)) || expired(id, now) {
		return false
	}
	return s.dir == "" || !fileutil.Exists(s.dir, id)
}

func (s *sessions) end(cookie string, now time.Time) error {
	if !s.valid(cookie, now) {
		return nil
	}
	id, _, _ := strings.Cut(cookie, ".")
	s.ended.Store(id, true)
	if s.dir == "" {
		return nil
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	earlier, _ := filepath.Glob(filepath.Join(s.dir, "[0-9]*-*")) // What is not cleared now is the next time.
	for _, path := range earlier {
		if expired(filepath.Base(path), now) {
			_ = os.Remove(path)
		}
	}
	return os.WriteFile(filepath.Join(s.dir, id), nil, 0o600)
}
