package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	lsRefsTimeout  = 20 * time.Second
	maxLsRefsBytes = 1 << 20
)

// listPrefix returns, as ls-remote prints them, the refs of a web repository that start with prefix.
// Git itself has the server send every ref, pull requests included, and filters them afterwards.
// The listing is empty if the server does not answer this request, and the caller then asks git.
func (c *client) listPrefix(ctx context.Context, l location, prefix string) (listing string, err error) {
	var body strings.Builder
	for _, line := range []string{"command=ls-refs", "", "peel", "symrefs", "ref-prefix " + prefix} {
		if line == "" {
			body.WriteString("0001")
		} else {
			fmt.Fprintf(&body, "%04x%s\n", len(line)+5, line)
		}
	}
	body.WriteString("0000")
	direct := http.Client{
		Transport: c.http.Transport, Timeout: lsRefsTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	err = c.limits.do(ctx, l.host, func() error {
		address := strings.TrimRight(l.raw, "/") + "/git-upload-pack"
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(body.String()))
		if err != nil {
			return nil
		}
		request.Header = http.Header{
			"Git-Protocol": {"version=2"}, "User-Agent": {"git/2 (portyard)"},
			"Content-Type": {"application/x-git-upload-pack-request"}, "Accept": {"application/x-git-upload-pack-result"},
		}
		if user, secret := c.cfg.tokenFor(l); secret != "" {
			request.SetBasicAuth(user, secret)
		}
		response, err := direct.Do(request)
		if err != nil {
			return nil
		}
		defer response.Body.Close()
		if fault, ok := errors.AsType[*transientError](statusError(request.URL, response)); ok && fault.throttled {
			return fault
		}
		reply, _ := io.ReadAll(io.LimitReader(response.Body, maxLsRefsBytes)) // a cut reply lacks its end mark
		if len(reply) > 8 && string(reply[4:8]) == "ERR " && gitThrottled.Match(reply) {
			return gitCall{}.failure("ls-remote", string(reply[8:]))
		}
		if response.StatusCode == http.StatusOK {
			listing = parseLsRefs(string(reply))
		}
		return nil
	})
	return listing, err
}

// parseLsRefs turns a whole reply to ls-refs into the lines of ls-remote, and anything else into nothing.
func parseLsRefs(reply string) string {
	var listing strings.Builder
	for len(reply) >= 4 && reply != "0000" {
		size, err := strconv.ParseUint(reply[:4], 16, 16)
		if err != nil || size < 4 || int(size) > len(reply) {
			return ""
		}
		fields := strings.Fields(reply[4:size])
		if reply = reply[size:]; len(fields) < 2 || !commitPattern.MatchString(fields[0]) {
			return ""
		}
		fmt.Fprintf(&listing, "%s\t%s\n", fields[0], fields[1])
		for _, attribute := range fields[2:] {
			if target, ok := strings.CutPrefix(attribute, "symref-target:"); ok {
				fmt.Fprintf(&listing, "ref: %s\t%s\n", target, fields[1])
			} else if commit, ok := strings.CutPrefix(attribute, "peeled:"); ok {
				fmt.Fprintf(&listing, "%s\t%s^{}\n", commit, fields[1])
			}
		}
	}
	if reply != "0000" {
		return ""
	}
	return listing.String()
}
