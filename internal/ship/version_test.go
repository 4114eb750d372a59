package ship

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/portyard/portyard/protocol"
)

func TestVersionComesFromTheListThenTheTagThenTheProject(t *testing.T) {
	for _, c := range []struct{ listed, ref, filename, stated, want string }{
		{listed: "v3.0-rc1", ref: "v2.0", stated: "1.0", want: "3.0~rc1"},
		{ref: "refs/tags/v2.10.1", stated: "1.0", want: "2.10.1"},
		{ref: "lib2-8_4_0", want: "8.4.0"},
		{filename: "tool-3.5a.tar.gz", want: "3.5a"},
		{filename: "tool_59.orig.tar.gz", want: "59"},
		{filename: "tool2_0.3+dfsg.orig.tar.xz", stated: "0.2", want: "0.3+dfsg"},
		{ref: "1.2.x", stated: "1.2.7", want: "1.2.7"},
		{ref: "main", stated: "1.0\nDepends: other", want: "0"},
	} {
		result := protocol.Result{Source: protocol.Source{Ref: c.ref, Filename: c.filename}, Contents: &protocol.Contents{ProjectVersion: c.stated}}
		if got := versionOf(protocol.Shipping{Version: c.listed}, result).Upstream; got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestWhatIsPublishedLaterIsAlwaysAnUpgrade(t *testing.T) {
	versions := rapid.Custom(func(t *rapid.T) Version {
		return Version{
			Epoch: rapid.UintMax(2).Draw(t, "epoch"), Build: rapid.Int64Range(1, 5).Draw(t, "build"),
			Upstream: rapid.SampledFrom([]string{"0", "1.0~rc1", "1.0", "1.9", "1.10"}).Draw(t, "upstream"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		previous, own := versions.Draw(t, "previous"), versions.Draw(t, "own")
		if next := own.After(previous); next.Compare(previous) <= 0 || next.Upstream != own.Upstream {
			t.Fatalf("%s after %s became %s", own, previous, next)
		}
	})
}

func TestOnlyAnEntryThatTakesAPackagesNameMayOverwriteItsFiles(t *testing.T) {
	result := protocol.Result{Name: "tool", Contents: &protocol.Contents{
		Version: protocol.Version, NameTaken: true, Overwrites: []protocol.Owned{{Path: "/usr/bin/tool", Package: "tool"}},
	}}
	if Check(protocol.Shipping{}, result) == nil {
		t.Error("it may overwrite /usr/bin/tool by accident")
	}
	if err := Check(protocol.Shipping{Name: "tool"}, result); err != nil {
		t.Errorf("it may not replace the package on purpose: %v", err)
	}
}
