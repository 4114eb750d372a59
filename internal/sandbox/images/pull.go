package images

import (
	"context"
	"errors"
	"strings"

	"github.com/portyard/portyard/internal/sandbox/engine"
)

// pulledRepository holds the riscv64 variants of images whose names the user has for another architecture.
const pulledRepository = "pulled"

func (l *Library) pullCustom(ctx context.Context, img Image) error {
	if img.alias != "" {
		return l.pullAs(ctx, img.Name, img.alias)
	}
	_, err := l.pull(ctx, img.Name)
	return err
}

// pull fetches the riscv64 variant of an image, which takes over the name. It returns a reference to it.
func (l *Library) pull(ctx context.Context, name string) (string, error) {
	var output strings.Builder
	err := l.Engine.StreamDownload(ctx, "", engine.Process{Args: l.Engine.Command("pull", "--platform=linux/riscv64", name), Stdout: &output})
	if l.Engine.Name == engine.Podman {
		// It prints the id. A short name could stand for another, local image.
		return strings.TrimSpace(output.String()), err
	}
	return name, err
}

// pullAs stores the riscv64 variant of an image as alias, and leaves the name as it was: the user's
// own commands must go on running their native variant.
func (l *Library) pullAs(ctx context.Context, name, alias string) error {
	e := l.Engine
	before, _ := e.Output(ctx, "image", "inspect", "--format", "{{.Id}}{{range .RepoTags}} {{.}}{{end}}", name) // it may be absent
	pulled, err := l.pull(ctx, name)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	_, err = e.Output(ctx, "tag", pulled, alias)
	id, tags, had := strings.Cut(strings.TrimSpace(before), " ")
	if !had && err == nil {
		_, _ = e.Output(ctx, "rmi", name) // only the name goes, and the alias serves either way
	}
	for tag := range strings.FieldsSeq(tags) {
		_, restoreErr := e.Output(ctx, "tag", id, tag)
		err = errors.Join(err, restoreErr)
	}
	return err
}
