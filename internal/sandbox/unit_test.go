package sandbox

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/portyard/portyard/internal/platform"
	"github.com/portyard/portyard/protocol"
)

func TestSplitterFindsReportsHoweverTheStreamIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const mark = "\x1eNONCE"
		var stream, wantOutput string
		var want, got []report
		for i, output := range rapid.SliceOf(rapid.StringOf(rapid.RuneFrom([]rune("\x1eNOa\n")))).Draw(t, "outputs") {
			stream += fmt.Sprintf("%s%s %d 1 2 3\n", output, mark, i)
			wantOutput, want = wantOutput+output, append(want, report{i, 1, 2, 3})
		}
		var output bytes.Buffer
		s := splitter{mark: []byte(mark), output: &output, deliver: func(r report) { got = append(got, r) }}
		for stream != "" {
			n := rapid.IntRange(1, min(len(stream), 20)).Draw(t, "n")
			_, _ = s.Write([]byte(stream[:n]))
			stream = stream[n:]
		}
		if output.String() != wantOutput || !slices.Equal(got, want) {
			t.Fatalf("got %q and %v, want %q and %v", output.String(), got, wantOutput, want)
		}
	})
}

func TestSearchAgreesWithMatchingEveryFile(t *testing.T) {
	names := strings.Fields("zlib.h zlib.pc libz.so libz.a z zz ZlibConfig.cmake zlib-config.cmake a[1].h lib")
	dir := t.TempDir()
	err := writeShards(dir, func(add func(path, pkg []byte)) error {
		for _, name := range names {
			add([]byte("/usr/zlib/"+name), []byte("libz.so"))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SampledFrom(strings.Fields(`z lib zlib * ? . h so [Zz] [^a] \[ 1] a .cmake`))
		pattern := strings.Join(rapid.SliceOfN(parts, 1, 4).Draw(t, "pattern"), "")
		var want []PackagedFile
		for _, name := range slices.Sorted(slices.Values(names)) {
			if matches, _ := path.Match(pattern, name); matches {
				want = append(want, PackagedFile{"/usr/zlib/" + name, "libz.so"})
			}
		}
		if got, err := searchShards(t.Context(), dir, []string{pattern, pattern}); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func TestCatalogAndBorrowedFiles(t *testing.T) {
	profile, _ := platform.Lookup(platform.Debian)
	versions, _ := tabulate(profile, []platform.Package{
		{Name: "zlib-dev", Version: "1.10", Provides: []string{"libz-dev", "compressor"}},
		{Name: "zlib-dev", Version: "1.9", Provides: []string{"libz-dev"}},
		{Name: "foo-dev", Version: "2", Provides: []string{"compressor"}},
	})
	list := &catalog{versions: versions}
	for name, want := range map[string]string{"zlib-dev": "1.10", "libz-dev": "1.10", "compressor": "", "zlib": "", "": ""} {
		if got := list.version(name); got != want {
			t.Errorf("version(%q) = %q, want %q", name, got, want)
		}
	}
	alpine, _ := platform.Lookup(platform.Alpine)
	got := counterparts(alpine, list, []PackagedFile{{"/z.h", "zlib1g-dev"}, {"/f.h", "libfoo3-dev"}, {"/b.h", "libbar-dev"}})
	if diff := cmp.Diff([]PackagedFile{{"/z.h", "zlib-dev"}, {"/f.h", "foo-dev"}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestPassedSettingsLoseTheirCredentials(t *testing.T) {
	node := map[string]string{
		"HTTPS_PROXY":    "http://me:p@ss,word@proxy:3128",
		"http_proxy":     "me:secret@proxy:3128",
		"GOPROXY":        "https://me:secret@a/go,https://token@b|direct",
		"OPENAI_API_KEY": "secret",
	}
	want := []string{
		"GOTOOLCHAIN=local", "http_proxy=proxy:3128", "https_proxy=http://proxy:3128", "HTTPS_PROXY=http://proxy:3128", "GOPROXY=https://a/go,https://b|direct",
	}
	if diff := cmp.Diff(want, passedEnv(func(name string) string { return node[name] })); diff != "" {
		t.Error(diff)
	}
}

func TestSettings(t *testing.T) {
	for text, want := range map[string]int64{"8g": 8 << 30, "512 MiB": 512 << 20, "1.5GB": 3 << 29, "8": 0, "-1g": 0, "lots": 0, "99999999999t": 0} {
		t.Setenv("PORTYARD_SANDBOX_MEMORY", text)
		cfg, err := ConfigFromEnv()
		if cfg.Memory != want || (want == 0) != (err != nil && strings.Contains(err.Error(), "PORTYARD_SANDBOX_MEMORY")) {
			t.Errorf("%q read as %d, %v", text, cfg.Memory, err)
		}
	}
}

func TestCPUProperties(t *testing.T) {
	for isa, want := range map[string]string{
		"":            "",
		"rv64imafdc":  "",
		"RV64GC_Zbb":  "zbb",
		"rv64gcbv":    "v zba zbb zbs",
		"rva22u64_v":  "v zba zbb zbs zfhmin zicbom zicboz",
		"rv64gc,v=on": "refused",
		"x86":         "refused",
	} {
		properties, err := cpuProperties(isa)
		var on []string
		for _, property := range properties {
			if name, enabled := strings.CutSuffix(property, "=true"); enabled {
				on = append(on, name)
			}
		}
		if err != nil {
			on = []string{"refused"}
		}
		if got := strings.Join(on, " "); got != want {
			t.Errorf("%q turns on %q, want %q", isa, got, want)
		}
	}
}

func TestImagesAreNamedByTheirDefinition(t *testing.T) {
	name := func(cfg Config, toolchains ...protocol.Toolchain) string {
		img, err := (&Pool{cfg: cfg}).plan(Spec{Toolchains: toolchains})
		if err != nil {
			t.Fatal(err)
		}
		return img.name
	}
	if a, b := name(Config{}, "go", "rust"), name(Config{}, "rust", "go", "go"); a != b {
		t.Errorf("the order of toolchains matters: %s and %s", a, b)
	}
	names := []string{name(Config{}), name(Config{}, "go"), name(Config{Accelerate: true}), name(Config{Sources: platform.Sources{DebianMirror: "http://localhost"}})}
	if len(slices.Compact(slices.Sorted(slices.Values(names)))) != len(names) {
		t.Errorf("different images share a name: %v", names)
	}
}
