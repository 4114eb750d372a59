package images

import (
	"context"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

func planned(t *testing.T, l *Library, request Request) string {
	t.Helper()
	img, err := l.Plan(request)
	if err != nil {
		t.Fatal(err)
	}
	return img.Name
}

func with(toolchains ...protocol.Toolchain) Request { return Request{Toolchains: toolchains} }

func TestImagesAreNamedByTheirDefinition(t *testing.T) {
	if a, b := planned(t, &Library{}, with("go", "rust")), planned(t, &Library{}, with("rust", "go", "go")); a != b {
		t.Errorf("the order of toolchains matters: %s and %s", a, b)
	}
	names := []string{
		planned(t, &Library{}, with()), planned(t, &Library{}, with("go")), planned(t, &Library{Accelerate: true}, with()),
		planned(t, &Library{Sources: platform.Sources{DebianMirror: "http://localhost"}}, with()),
	}
	if len(slices.Compact(slices.Sorted(slices.Values(names)))) != len(names) {
		t.Errorf("different images share a name: %v", names)
	}
}

func TestOnlyImagesOfTodaysSettingsAreCurrent(t *testing.T) {
	today := &Library{Accelerate: true}
	other := &Library{Accelerate: true, Sources: platform.Sources{DebianMirror: "http://localhost", AlpineMirror: "http://localhost"}}
	rapid.Check(t, func(r *rapid.T) {
		request := with(rapid.SliceOf(rapid.SampledFrom(platform.Toolchains())).Draw(r, "toolchains")...)
		request.Platform = protocol.Platform(rapid.SampledFrom(platform.Names()).Draw(r, "platform"))
		request.NoAccel = rapid.Bool().Draw(r, "plain")
		if name := planned(t, today, request); !today.isCurrent(name) || other.isCurrent(name) {
			r.Fatalf("%s is current: %v under its own settings, %v under others", name, today.isCurrent(name), other.isCurrent(name))
		}
	})
}

func TestATwinIsSharedAndCurrent(t *testing.T) {
	e := engine.New(engine.Config{Emulator: func(context.Context) error { return nil }})
	l := &Library{Engine: e, Accelerate: true, Store: struct{ Store }{}}
	img, err := l.Plan(Request{Arch: platform.AMD64, Toolchains: platform.Toolchains(), NoAccel: true})
	if err != nil || !l.shareable(img) || !l.isCurrent(img.Name) {
		t.Errorf("%s (%v): shared %v, current %v", img.Name, err, l.shareable(img), l.isCurrent(img.Name))
	}
}
