package platform

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/portyard/portyard/protocol"
)

func TestLookup(t *testing.T) {
	for name, want := range map[string]protocol.Platform{"": Debian, "debian": Debian, " Ubuntu ": Debian, "ALPINE": Alpine} {
		if profile, err := Lookup(name); err != nil || profile.Name != want {
			t.Errorf("Lookup(%q) = %v, %v; want %s", name, profile, err, want)
		}
	}
	if _, err := Lookup("fedora"); err == nil || !strings.Contains(err.Error(), "debian or alpine") {
		t.Errorf("an unknown platform gave %v, which does not list the known ones", err)
	}
}

func TestTranslate(t *testing.T) {
	for _, test := range []struct {
		profile  *Profile
		from, to string
	}{
		{alpine, "zlib1g-dev pkg-config pkgconf python3-yaml python3-dev libxml-parser-perl libboost-regex-dev musl-tools libpng-dev",
			"zlib-dev pkgconf py3-yaml python3-dev perl-xml-parser boost-dev libpng-dev"},
		{debian, "zlib-dev build-base linux-headers py3-jinja2 perl-xml-parser perl-base argp-standalone zlib1g-dev",
			"zlib1g-dev build-essential linux-libc-dev python3-jinja2 libxml-parser-perl perl-base"},
		{debian, "musl-tools libncurses-dev", "musl-tools libncurses-dev"},
	} {
		if got := strings.Join(test.profile.TranslateAll(strings.Fields(test.from)), " "); got != test.to {
			t.Errorf("on %s:\n got %s\nwant %s", test.profile.Name, got, test.to)
		}
	}
	if guesses := alpine.Guesses("libfoo2-dev"); !slices.Contains(guesses, "foo-dev") || !slices.Contains(guesses, "libfoo-dev") {
		t.Errorf("guesses for libfoo2-dev: %v", guesses)
	}
}

func TestPackageNamesStayText(t *testing.T) {
	for _, name := range []string{"g++", "libglib2.0-dev", "m4", "R", "so:libz.so.1", "zlib1g-dev=1:1.3-1"} {
		if err := CheckPackageName(name); err != nil {
			t.Error(err)
		}
	}
	for _, name := range []string{"", "-y", "gcc-", "a b", "a;b", "$(id)", "./x.deb", "lib*", "~i", "a\nb"} {
		if CheckPackageName(name) == nil {
			t.Errorf("%q passed as a package name", name)
		}
	}
	if got, want := alpine.InstallCommand([]string{"zlib-dev", "it's; true", "--force"}), `apk add --no-cache zlib-dev 'it'\''s; true' 'force'`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEveryScriptParses(t *testing.T) {
	check := func(name, script string) {
		shell := "sh"
		switch {
		case strings.HasPrefix(script, "#!/bin/bash"):
			shell = "bash"
		case !strings.HasSuffix(name, ".sh") && !strings.HasPrefix(script, "#!/bin/sh"):
			return
		}
		if output, err := exec.Command(shell, "-n", "-c", script).CombinedOutput(); err != nil {
			t.Errorf("%s: %s", name, output)
		}
	}
	toolchains := []protocol.Toolchain{protocol.ToolchainRust, protocol.ToolchainGo, protocol.ToolchainClang}
	for _, profile := range append(slices.Clone(profiles), debian.Twin()) {
		layers, err := profile.Layers(Sources{AptSources: []string{"deb http://localhost/ ./"}}, toolchains, true)
		if err != nil {
			t.Fatal(err)
		}
		if profile.Accelerates {
			layers = append(layers, profile.PlainLayer())
		}
		for _, layer := range layers {
			if layer.Pull == "" && len(layer.Files[BuildScript]) == 0 {
				t.Errorf("%s's layer %s has no script", profile.Name, layer.Name)
			}
			for name, content := range layer.Files {
				check(name, string(content))
			}
		}
		for _, script := range []string{profile.Scripts.Installed, profile.Scripts.Install, profile.Scripts.Catalog, profile.Scripts.Contents} {
			check("script.sh", script)
		}
	}
	if _, err := debian.Layers(Sources{}, []protocol.Toolchain{"zig"}, true); err == nil || !strings.Contains(err.Error(), "clang go rust") {
		t.Errorf("an unknown toolchain gave %v", err)
	}
}

func TestExtraRepositoriesBringTheirKeys(t *testing.T) {
	key := filepath.Join(t.TempDir(), "vendor.asc")
	if err := os.WriteFile(key, []byte("public key"), 0o644); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PORTYARD_APT_SOURCES", "deb [signed-by="+key+"] http://localhost/a trixie main; deb [trusted=yes] http://localhost/b ./ ;")
	sources, err := SourcesFromEnv()
	if err != nil {
		t.Fatal(err)
	}
	layers, err := debian.Layers(sources, nil, true)
	if err != nil {
		t.Fatal(err)
	}
	files := layers[1].Files
	want := "deb [signed-by=/etc/apt/keyrings/key-0.asc] http://localhost/a trixie main\ndeb [trusted=yes] http://localhost/b ./\n"
	if string(files["extra.list"]) != want || string(files["key-0.asc"]) != "public key" {
		t.Errorf("the layer holds %q", files)
	}
}

func TestRepositoriesWithPasswordsAreRefused(t *testing.T) {
	for name, value := range map[string]string{
		"PORTYARD_DEBIAN_MIRROR": "http://me:hunter2@localhost/debian",
		"PORTYARD_ALPINE_MIRROR": "hunter2",
		"PORTYARD_APT_SOURCES":   "deb https://me:hunter2@localhost/ trixie main",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			if _, err := SourcesFromEnv(); err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v; want a refusal that names the setting and not its value", err)
			}
		})
	}
}
