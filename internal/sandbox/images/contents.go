package images

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/sandbox/engine"
	"github.com/portyard/portyard/protocol"
)

// Contents is what an image holds. An image never changes, so this is stored under its id.
type Contents struct {
	Machine string `json:"machine"`
	// Distributions are the ID and ID_LIKE of its os-release.
	Distributions []string          `json:"distributions"`
	Installed     map[string]string `json:"installed"`
	// Base is a digest of the packages that it held before any toolchain was added.
	Base string `json:"base"`
}

const contentsFolder = "images-v1"

// Contents returns what an image holds, and refuses one that is not what its platform needs.
func (l *Library) Contents(ctx context.Context, img Image) (*Contents, error) {
	found, err := l.loadContents(ctx, img)
	switch {
	case err != nil:
		return nil, err
	case found.Machine != img.Profile.Machine():
		return nil, protocol.Errorf(protocol.CauseImage,
			"the image %s is for %s, not %s: build or pull it with --platform linux/%[3]s",
			img.Name, found.Machine, img.Profile.Arch)
	case len(found.Distributions) > 0 && !slices.ContainsFunc(found.Distributions, img.Profile.Is):
		return nil, protocol.Errorf(protocol.CauseImage,
			"the image %s holds %s, but the platform is %s: pass the matching --platform",
			img.Name, found.Distributions[0], img.Profile.Name)
	}
	return found, nil
}

func (l *Library) loadContents(ctx context.Context, img Image) (*Contents, error) {
	path := filepath.Join(l.Engine.CacheDir, contentsFolder, fmt.Sprintf("%s-%s.json", img.Profile.Name, img.ID))
	if known, ok := l.contents.Load(path); ok {
		return known.(*Contents), nil
	}
	found := &Contents{}
	if stored, err := os.ReadFile(path); err != nil || json.Unmarshal(stored, found) != nil {
		if found, err = l.readContents(ctx, img); err != nil {
			return nil, err
		}
		encoded, _ := json.Marshal(found) // plain data
		if err := fileutil.ReplaceUnsynced(path, 0o644, fileutil.Bytes(encoded)); err != nil {
			return nil, engine.Classify(err)
		}
	}
	l.contents.Store(path, found)
	return found, nil
}

func (l *Library) readContents(ctx context.Context, img Image) (*Contents, error) {
	if err := l.Engine.Ready(ctx); err != nil {
		return nil, err
	}
	script := fmt.Sprintf(`uname -m; echo ---
[ ! -r /etc/os-release ] || (. /etc/os-release; echo "${ID:-} ${ID_LIKE:-}"); echo ---
{ %s; } 2>/dev/null; echo ---
cat %s 2>/dev/null; true`, img.Profile.Scripts.Installed, baseRecord)
	var output strings.Builder
	container := img.Container("query")
	container.Offline, container.Flags = true, []string{"--rm"}
	if err := l.Engine.RunScript(ctx, container, script, engine.Process{Stdout: &output}); err != nil {
		remedy := "it must be a linux/" + img.Profile.Arch + " image with /bin/sh; `portyard doctor` checks this machine"
		return nil, cmp.Or(ctx.Err(), unavailable(img, err, remedy))
	}
	parts := strings.Split(output.String(), "---\n")
	if len(parts) != 4 {
		return nil, protocol.Errorf(protocol.CauseImage, "the image %s could not be inspected: %.200q", img.Name, output.String())
	}
	found := &Contents{Machine: strings.TrimSpace(parts[0]), Distributions: strings.Fields(parts[1]), Installed: engine.ReadPairs(parts[2])}
	found.Base = Digest(found.Installed)
	if parts[3] != "" {
		found.Base = Digest(engine.ReadPairs(parts[3]))
	}
	return found, nil
}

// Digest stands for a set of packages and their versions.
func Digest(versions map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		fmt.Fprintln(&text, name, versions[name])
	}
	return engine.ShortDigest(text.String())
}
