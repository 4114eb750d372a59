package catalog

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/images"
)

const (
	ccacheAge = 90 * 24 * time.Hour
	// ccacheRetry keeps each build of an offline node from waiting for the mirror.
	ccacheRetry = time.Hour
)

// Ccache returns a local folder with the distribution's ccache, which runs at host speed where img's compilers do.
func (c *Catalogs) Ccache(ctx context.Context, img images.Image, progress io.Writer) (string, error) {
	kind := "ccache"
	if img.Accelerated {
		kind += "-host"
	}
	// What comes from a board serves only that board.
	if e := c.Images.Engine; !e.IsLocal() {
		kind += "-for-" + engine.ShortDigest(e.Node)
	}
	failed := filepath.Join(c.Dir(img), kind+".failed")
	return c.generation(ctx, img, kind, ccacheAge, progress, func(dir string, base images.Image, name string) error {
		if info, err := os.Stat(failed); err == nil && time.Since(info.ModTime()) < ccacheRetry {
			return errors.New("it could not be fetched within the last hour")
		}
		err := c.download(ctx, base, img.Profile.Scripts.Ccache, name, func(header *tar.Header, content io.Reader) error {
			return fileutil.Replace(filepath.Join(dir, header.Name), 0o755, func(file io.Writer) error {
				_, err := io.Copy(file, content)
				return err
			})
		})
		if err != nil && ctx.Err() == nil {
			_ = os.WriteFile(failed, nil, 0o644) // without it, the next build tries again
		}
		return err
	})
}
