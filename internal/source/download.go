package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const stallTimeout = time.Minute

var errNotFound = errors.New("not found")

// get requests address and hands a successful or not-modified response to read, which may run more than once.
func (c *client) get(ctx context.Context, address string, header http.Header, read func(*http.Response) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return badSource("malformed URL")
	}
	maps.Copy(request.Header, header)
	request.Header.Set("User-Agent", "portyard")
	u := request.URL
	return c.limits.do(ctx, strings.ToLower(u.Host), func() error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stall := time.AfterFunc(stallTimeout, cancel)
		defer stall.Stop()
		response, err := c.http.Do(request.Clone(ctx))
		if err != nil {
			return transferFault(ctx, u, errors.Unwrap(err))
		}
		defer response.Body.Close()
		if err := statusError(u, response); err != nil {
			return err
		}
		response.Body = &watchedBody{response.Body, ctx, u, stall}
		return read(response)
	})
}

func transferFault(ctx context.Context, u *url.URL, err error) error {
	if ctx.Err() != nil {
		return networkFault("%s sent nothing for %s", u.Host, stallTimeout)
	}
	return networkFault("download %s: %s", u.Redacted(), err)
}

func statusError(u *url.URL, response *http.Response) error {
	code, retryAfter := response.StatusCode, response.Header.Get("Retry-After")
	// GitHub's REST limit gives the time of its reset in place of Retry-After.
	usedUp := response.Header.Get("X-RateLimit-Remaining") == "0"
	switch {
	case code == http.StatusOK, code == http.StatusNotModified:
		return nil
	case code == http.StatusNotFound, code == http.StatusGone:
		return badSource("%s: %w (HTTP %d)", u.Redacted(), errNotFound, code)
	case code == http.StatusTooManyRequests, code == http.StatusServiceUnavailable, code == http.StatusForbidden && (retryAfter != "" || usedUp):
		fault := networkFault("%s answered HTTP %d", u.Redacted(), code)
		fault.throttled = true
		if seconds, err := strconv.ParseUint(retryAfter, 10, 31); err == nil {
			fault.retryAfter = time.Duration(seconds) * time.Second
		} else if at, err := http.ParseTime(retryAfter); err == nil {
			fault.retryAfter = max(0, time.Until(at))
		} else if reset, err := strconv.ParseInt(response.Header.Get("X-RateLimit-Reset"), 10, 40); err == nil && usedUp {
			fault.retryAfter = min(max(0, time.Until(time.Unix(reset, 0))), 24*time.Hour)
		}
		return fault
	case code >= 500, code == http.StatusRequestTimeout, code == http.StatusProxyAuthRequired:
		return networkFault("%s answered HTTP %d", u.Redacted(), code)
	}
	return badSource("%s answered HTTP %d %s", u.Redacted(), code, http.StatusText(code))
}

// watchedBody keeps a moving transfer alive, and marks its failures as the network's.
type watchedBody struct {
	io.ReadCloser
	ctx   context.Context
	url   *url.URL
	stall *time.Timer
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.stall.Reset(stallTimeout)
	if err != nil && !errors.Is(err, io.EOF) {
		err = transferFault(b.ctx, b.url, err)
	}
	return n, err
}

// save puts a response's body in the download cache, and returns its hash.
func (c *client) save(response *http.Response) (string, error) {
	tooLarge := badSource("the download is larger than %d MiB: raise PORTYARD_SOURCE_MAX_MB if that is right", c.cfg.MaxBytes>>20)
	if response.ContentLength > c.cfg.MaxBytes {
		return "", tooLarge
	}
	dir, err := c.cache.path(downloadsDir, "")
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, ".new")
	if err != nil {
		return "", diskError(err)
	}
	defer os.Remove(file.Name())
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), io.LimitReader(response.Body, c.cfg.MaxBytes+1))
	if err := cmp.Or(err, file.Close()); err != nil {
		return "", diskError(err)
	}
	if size > c.cfg.MaxBytes {
		return "", tooLarge
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	return sum, diskError(os.Rename(file.Name(), filepath.Join(dir, sum)))
}

// download returns the path of a cached file with the given hash, fetching it from address if need be.
func (c *client) download(ctx context.Context, address, want string) (string, error) {
	unlock, err := c.cache.lock(ctx, want)
	if err != nil {
		return "", err
	}
	defer unlock()
	path, ok := c.cache.download(want)
	if ok {
		return path, nil
	}
	return path, c.get(ctx, address, nil, func(response *http.Response) error {
		got, err := c.save(response)
		if err == nil && got != want {
			return checksumMismatch(lastSegment(response.Request.URL.Path), want, got)
		}
		return err
	})
}

// validator lets a server say that a file is unchanged without sending it.
type validator struct {
	SHA256       string `json:"sha256"`
	ETag         string `json:"etag,omitempty"`
	LastModified string `json:"last_modified,omitempty"`
}

// currentHash returns the hash of what address serves now.
func (c *client) currentHash(ctx context.Context, address string) (string, error) {
	var known validator
	header := http.Header{}
	if c.cache.load(validatorsDir, address, &known) && sha256Pattern.MatchString(known.SHA256) {
		if known.ETag != "" {
			header.Set("If-None-Match", known.ETag)
		} else if known.LastModified != "" {
			header.Set("If-Modified-Since", known.LastModified)
		}
	}
	err := c.get(ctx, address, header, func(response *http.Response) error {
		if response.StatusCode == http.StatusNotModified && len(header) > 0 {
			return nil
		}
		sum, err := c.save(response)
		known = validator{SHA256: sum, ETag: response.Header.Get("ETag")}
		// Last-Modified has whole seconds, so a file written just now could change again unnoticed.
		modified := response.Header.Get("Last-Modified")
		if at, err := http.ParseTime(modified); err == nil && time.Since(at) > time.Minute {
			known.LastModified = modified
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return known.SHA256, c.cache.store(validatorsDir, address, known)
}

func missing(err error) bool { return errors.Is(err, errNotFound) || errors.Is(err, fs.ErrNotExist) }
