package archive

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// CopyTree copies the folder from to the folder to, which must be empty or absent. It keeps
// permissions, links and modification times, and the copy shares no file with the original.
func CopyTree(ctx context.Context, from, to string) error {
	files, ctx := errgroup.WithContext(ctx)
	files.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	folders := map[string]fs.FileInfo{}
	walkErr := Root{Dir: from}.Walk(ctx, func(name string, info fs.FileInfo) error {
		original, copied := filepath.Join(from, name), filepath.Join(to, name)
		switch {
		case info.IsDir():
			folders[copied] = info
			if name == "." {
				return os.MkdirAll(copied, 0o755)
			}
			return os.Mkdir(copied, 0o700)
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := os.Readlink(original)
			if err != nil {
				return err
			}
			return cmp.Or(os.Symlink(target, copied), SetModTime(copied, info.ModTime()))
		default:
			files.Go(func() error { return copyFile(original, copied, info) })
			return nil
		}
	})
	if err := cmp.Or(files.Wait(), walkErr); err != nil {
		return err
	}
	for folder, info := range folders {
		if err := cmp.Or(os.Chmod(folder, info.Mode().Perm()|0o700), SetModTime(folder, info.ModTime())); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to string, info fs.FileInfo) error {
	in, err := openUnfollowed(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// Between two files this is copy_file_range, which shares blocks where the file system can.
	_, err = io.Copy(out, in)
	return cmp.Or(err, out.Chmod(info.Mode().Perm()), out.Close(), SetModTime(to, info.ModTime()))
}
