package source

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/portyard/portyard/internal/base/archive"
	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/protocol"
)

// Resolver pins sources. It is safe for concurrent use, and its rate limits span all its calls.
type Resolver struct{ c *client }

// Resolved is a pinned source.
type Resolved struct {
	Source protocol.Source
	// LocalPath is set for a source on this machine, which nodes can only get as what Pack writes.
	LocalPath string
}

// NewResolver returns a Resolver. It touches neither disk nor network.
func NewResolver(cfg Config) *Resolver { return &Resolver{newClient(cfg)} }

// Resolve pins the package's source to its current revision. It clones nothing, and downloads
// only an archive that has no sha256 and may have changed. It opens local paths: see IsLocal.
func (r *Resolver) Resolve(ctx context.Context, pkg protocol.Package) (resolved Resolved, err error) {
	defer func() {
		if err != nil {
			resolved, err = Resolved{}, withCause(protocol.CauseBadSource, err)
		}
	}()
	l, err := locate(pkg)
	if err := cmp.Or(diskError(r.c.cfg.invalid), err); err != nil {
		return Resolved{}, err
	}
	kind, localPath := l.remoteKind(pkg.SHA256), ""
	if l.local() {
		if l.path = fileutil.Absolute(".", l.path); l.scheme == "" {
			l.raw = l.path
		}
		if localPath, kind, err = localKind(l, pkg); err != nil {
			return Resolved{}, err
		}
	}
	src := protocol.Source{Kind: kind, URL: l.raw, Project: l.project(kind, pkg.Name)}
	switch kind {
	case protocol.SourceGit:
		src.Revision, src.Ref, err = r.c.resolveRef(ctx, l, pkg.Ref)
	case protocol.SourceFolder:
		src.Revision, err = hashFolder(ctx, r.c.cfg.folderRoot(localPath), r.c.cfg.MaxBytes)
		src.Commit, src.Upstream = r.c.cfg.describeCheckout(ctx, localPath)
	case protocol.SourceDebian:
		var tarball debianFile
		tarball, err = r.c.debianTarball(ctx, l.host, l.path)
		src.Revision, src.Filename = tarball.SHA256, tarball.Name
	default:
		src.Filename = cmp.Or(l.archiveName(), lastSegment(l.path))
		if l.local() {
			src.Revision, err = hashFile(localPath)
		} else if src.Revision = pkg.SHA256; src.Revision == "" {
			r.c.cache.prune()
			src.Revision, err = r.c.currentHash(ctx, l.raw)
		}
	}
	if err == nil && pkg.SHA256 != "" && src.Revision != pkg.SHA256 {
		err = checksumMismatch(src.Filename, pkg.SHA256, src.Revision)
	}
	return Resolved{Source: src, LocalPath: localPath}, err
}

// localKind tells what a path holds. A working tree counts as a folder, edits included, unless
// the entry asks for git with a ref or a file:// URL.
func localKind(l location, pkg protocol.Package) (string, protocol.SourceKind, error) {
	path, err := filepath.EvalSymlinks(l.path)
	if missing(err) {
		return "", "", badSource("%s does not exist", l.path)
	} else if err != nil {
		return "", "", err
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", "", err
	case info.Mode().IsRegular() && pkg.Ref == "":
		return path, protocol.SourceArchive, nil
	case !info.IsDir():
		return "", "", badSource("%s is neither a folder, a git repository nor an archive without a ref", l.path)
	case pkg.SHA256 != "":
		return "", "", badSource("%s is a folder, and sha256 applies only to an archive", l.path)
	case isBareRepository(path), fileutil.Exists(path, ".git") && (l.scheme == "file" || pkg.Ref != ""):
		return path, protocol.SourceGit, nil
	case pkg.Ref != "":
		return "", "", badSource("%s is not a git repository, so it has no ref %q", l.path, pkg.Ref)
	}
	return path, protocol.SourceFolder, nil
}

// Pack writes a local source as the object that Fetch expects in Source.Object.
func (r *Resolver) Pack(ctx context.Context, resolved Resolved, w io.Writer) (err error) {
	defer func() { err = withCause(protocol.CauseBadSource, err) }()
	c, src := r.c, resolved.Source
	if resolved.LocalPath == "" {
		return protocol.Errorf(protocol.CauseInternal, "%s is not a local source", src.URL)
	}
	switch src.Kind {
	case protocol.SourceFolder:
		// The object is stored under its revision, so it must not hold a later edit.
		root := c.cfg.folderRoot(resolved.LocalPath)
		if err := archive.Pack(ctx, w, root); err != nil {
			return err
		}
		now, err := hashFolder(ctx, root, c.cfg.MaxBytes)
		return cmp.Or(err, unchanged(src, now))
	case protocol.SourceGit:
		dir, err := c.cache.scratch()
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if _, err := c.checkOut(ctx, location{raw: src.URL, path: resolved.LocalPath}, src.Revision, src.Ref, dir); err != nil {
			return err
		}
		return archive.Pack(ctx, w, archive.Root{Dir: dir})
	default:
		file, err := os.Open(resolved.LocalPath)
		if err != nil {
			return err
		}
		defer file.Close()
		if _, err := io.Copy(w, file); err != nil {
			return err
		}
		now, err := hashFile(resolved.LocalPath)
		return cmp.Or(err, unchanged(src, now))
	}
}

func unchanged(src protocol.Source, revision string) error {
	if revision != src.Revision {
		return protocol.Errorf(protocol.CauseChecksum, "%s changed after it was pinned: run again", src.URL)
	}
	return nil
}
