package images

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/portyard/portyard/internal/sandbox/platform"
)

// ErrNoTwin is sandbox.ErrNoTwin.
var ErrNoTwin = errors.New("no amd64 twin can be had")

// twinOf returns the amd64 profile for a request, or why there is none.
func (l *Library) twinOf(profile *platform.Profile, request Request) (*platform.Profile, error) {
	switch {
	case request.Arch != platform.AMD64:
		return nil, fmt.Errorf("unknown architecture %.80q: use riscv64 or amd64", request.Arch)
	case l.Engine.Emulator == nil:
		return nil, fmt.Errorf("%w on a board", ErrNoTwin)
	case !l.Accelerate:
		return nil, fmt.Errorf("%w on a host that is not amd64", ErrNoTwin)
	case request.Image != "":
		// Pulling another variant of an image would take the name from the riscv64 one.
		return nil, fmt.Errorf("%w for an image of your own", ErrNoTwin)
	case profile.Twin() == nil:
		return nil, fmt.Errorf("%w for %s", ErrNoTwin, profile.Name)
	}
	return profile.Twin(), nil
}

// counterpart lists the packages of the riscv64 image that has img's toolchains. The archive may have
// gained a newer compiler since that image was built, and the twin must not take it.
func (l *Library) counterpart(ctx context.Context, img Image, progress io.Writer) ([]byte, error) {
	other, err := l.Get(ctx, Request{Platform: img.Profile.Name, Toolchains: img.toolchains(), Progress: progress})
	if err != nil {
		return nil, err
	}
	contents, err := l.Contents(ctx, other)
	if err != nil {
		return nil, err
	}
	var list []byte
	for name, version := range contents.Installed {
		list = fmt.Appendln(list, name, version)
	}
	return list, nil
}
