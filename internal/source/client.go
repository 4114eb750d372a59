package source

import (
	"net/http"
	"net/url"

	"golang.org/x/time/rate"

	"github.com/portyard/portyard/protocol"
)

// client is what a Resolver and a Fetcher share: the cache, and paced access to hosts.
type client struct {
	cfg    Config
	cache  cache
	limits *hostLimits
	http   *http.Client
	debian debianArchive
}

func newClient(cfg Config) *client {
	cfg = cfg.withDefaults()
	c := &client{cfg: cfg, cache: cache(cfg.CacheDir), limits: &hostLimits{rate: rate.Limit(cfg.Rate), patience: cfg.Patience}}
	c.http = &http.Client{Transport: &http.Transport{
		Proxy:             c.proxy,
		ForceAttemptHTTP2: true,
		IdleConnTimeout:   stallTimeout,
		// A checksum is of the file as served, even if the server labels it Content-Encoding: gzip.
		DisableCompression: true,
	}}
	return c
}

func (c *client) proxy(request *http.Request) (*url.URL, error) {
	if proxy := c.debian.proxyFor(request.URL); proxy != nil {
		return proxy, nil
	}
	return http.ProxyFromEnvironment(request)
}

func badSource(format string, args ...any) error {
	return protocol.Errorf(protocol.CauseBadSource, format, args...)
}

func checksumMismatch(what, want, got string) error {
	return protocol.Errorf(protocol.CauseChecksum,
		"%s has SHA-256 %s, not the expected %s: if the change is genuine, update sha256 or run again", what, got, want)
}
