package source

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/protocol"
)

// errWebPage marks a URL that serves a page for people instead of a source.
var errWebPage = errors.New("is a web page, not a source: use the project's git URL or a release archive")

// Check reports why the package's source could not be fetched. It clones nothing, and reads only
// the start of a remote archive, so it does not check that archive's sha256.
func (r *Resolver) Check(ctx context.Context, pkg protocol.Package) (err error) {
	defer func() { err = withCause(protocol.CauseBadSource, err) }()
	l, err := locate(pkg)
	if err := cmp.Or(diskError(r.c.cfg.invalid), err); err != nil {
		return err
	}
	if l.web() && l.remoteKind(pkg.SHA256) == protocol.SourceArchive {
		return r.checkURL(ctx, l)
	}
	// A commit resolves without a request to the host.
	if commitPattern.MatchString(strings.ToLower(pkg.Ref)) {
		pkg.Ref = "HEAD"
	}
	resolved, err := r.Resolve(ctx, pkg)
	if err == nil && resolved.Source.Kind == protocol.SourceArchive {
		return checkFile(resolved.Source.URL, resolved.LocalPath)
	}
	// A forge serves a page at a sound repository's URL too, so a bad ref must keep its own error.
	if l.web() && errors.Is(err, errNoRepository) {
		if page := r.checkURL(ctx, l); errors.Is(page, errWebPage) {
			return page
		} else if page == nil {
			return badSource("%s serves an archive but is not named like one: add its sha256", l.raw)
		}
	}
	return err
}

func (r *Resolver) checkURL(ctx context.Context, l location) error {
	return r.c.get(ctx, l.raw, nil, func(response *http.Response) error { return checkContent(l.raw, response.Body) })
}

func checkFile(name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return checkContent(name, file)
}

func checkContent(name string, content io.Reader) error {
	head, err := io.ReadAll(io.LimitReader(content, archive.HeadSize))
	switch {
	case err != nil || archive.Detect(head) != archive.Unknown:
		return err
	case strings.HasPrefix(http.DetectContentType(head), "text/html"), strings.Contains(strings.ToLower(string(head)), "html"):
		return badSource("%s %w", name, errWebPage)
	}
	return badSource("%s is %w", name, archive.ErrFormat)
}
