package worker

import (
	"context"
	"crypto/rand"
	"io"
	"os"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

func stageFile(ctx context.Context, conn *jetstream.Conn, upload, path string) (protocol.Staged, error) {
	file, err := os.Open(path)
	if err != nil {
		return protocol.Staged{}, err
	}
	defer file.Close()
	return conn.Stage(ctx, upload, file, 0)
}

// download leaves nothing at path unless the content matches its hash.
func download(ctx context.Context, conn *jetstream.Conn, object protocol.Object, path string) error {
	return fileutil.ReplaceUnsynced(path, 0o644, func(file io.Writer) error {
		_, err := io.Copy(file, conn.Open(ctx, object, 0))
		return err
	})
}

// Images hands sandbox images from the node that built them to the others, through the object store.
type Images struct {
	// Conn is the node's.
	Conn *jetstream.Conn
}

// Fetch copies the fleet's image of a key to path, if it has one.
func (images Images) Fetch(ctx context.Context, key, path string) (found bool, err error) {
	var object *protocol.Object
	err = jetstream.Persist(ctx, outagePatience, func() error { return images.Conn.Call(ctx, protocol.OpFindImage, key, &object) })
	if err != nil || object == nil {
		return false, err
	}
	err = download(ctx, images.Conn, *object, path)
	return err == nil, err
}

// Publish makes the file at path the fleet's image of a key.
func (images Images) Publish(ctx context.Context, key, path string) error {
	staged, err := stageFile(ctx, images.Conn, jetstream.Upload(rand.Text(), "image"), path)
	if err != nil {
		return err
	}
	return jetstream.Persist(ctx, 0, func() error {
		return images.Conn.Call(ctx, protocol.OpShareImage, protocol.SharedImage{Key: key, Staged: staged}, nil)
	})
}
