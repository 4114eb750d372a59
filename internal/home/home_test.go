package home

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// isolate gives a test its own user folder and working directory, with no settings.
func isolate(t *testing.T) string {
	dir := resolveLinks(t.TempDir())
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); settingLine.MatchString(name) || strings.HasPrefix(name, "XDG_") {
			unset(t, name)
		}
	}
	t.Setenv("HOME", dir)
	t.Chdir(dir)
	return dir
}

func unset(t *testing.T, names ...string) {
	for _, name := range names {
		t.Setenv(name, "")
		must(t, os.Unsetenv(name))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) {
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

func TestFindTakesTheFirstMatch(t *testing.T) {
	dir := isolate(t)
	check := func(chosen, want string) {
		t.Helper()
		if found, err := Find(chosen); err != nil || found.Root != filepath.Join(dir, want) {
			t.Errorf("found %s, %v; want %s", found.Root, err, want)
		}
	}
	if !inContainer() || !isFolder(containerRoot) {
		check("", ".local/share/portyard")
		t.Setenv("XDG_DATA_HOME", dir+"/data")
		check("", "data/portyard")
	}
	must(t, os.Mkdir(".portyard", 0o755))
	check("", ".portyard")
	t.Setenv("ATESOR_HOME", "~/atesor")
	check("", "atesor")
	t.Setenv("PORTYARD_HOME", "own")
	check("", "own")
	must(t, os.Symlink(".portyard", "link"))
	check("link/chosen", ".portyard/chosen")
}

func TestAtesorHomesAreDiscovered(t *testing.T) {
	dir := isolate(t)
	write(t, ".local/share/atesor-ai/data/recipe_cache.json", "{}")
	write(t, "old/data/recipe_cache.json", "{}")
	if got := (Home{Root: dir + "/.local/share/portyard"}).AtesorHomes(); !slices.Equal(got, []string{dir + "/.local/share/atesor-ai"}) {
		t.Errorf("the usual home finds %v", got)
	}
	t.Setenv("ATESOR_HOME", "old")
	for _, root := range []string{"/chosen", "/old"} {
		if got := (Home{Root: dir + root}).AtesorHomes(); !slices.Equal(got, []string{dir + "/old"}) {
			t.Errorf("%s finds %v", root, got)
		}
	}
}

func TestSocketIsPrivateAndFitsInADeepHome(t *testing.T) {
	for _, root := range []string{t.TempDir(), filepath.Join(t.TempDir(), strings.Repeat("deep/", 40))} {
		home := Home{Root: root}
		must(t, home.Create())
		listener, err := net.Listen("unix", home.Socket())
		must(t, err)
		must(t, listener.Close())
		if info, err := os.Stat(filepath.Dir(home.Socket())); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("the socket's folder is %v, %v", info.Mode(), err)
		}
	}
}

func TestLoadEnvOrder(t *testing.T) {
	isolate(t)
	unset(t, "PORTYARD_HOME", "PORTYARD_PLATFORM", "PORTYARD_WORKERS", "OPENAI_API_KEY", "GH_TOKEN", "LD_PRELOAD")
	t.Setenv("PORTYARD_ISA", "process")
	t.Setenv("ATESOR_PLATFORM", "process")
	write(t, ".env", "\ufeffPORTYARD_HOME=state\r\n\r\n# comment\r\nexport PORTYARD_WORKERS='3'\r\n"+
		"PORTYARD_ISA=file\r\nPORTYARD_PLATFORM=file\r\nLD_PRELOAD=x\r\n")
	write(t, "state/.env", "another tool's line\nPORTYARD_WORKERS=4\nOPENAI_API_KEY=\"home\" # mine\n")
	write(t, ".config/atesor-ai/.env", "OPENAI_API_KEY=config\nGH_TOKEN=config\n")
	_, err := LoadEnv("")
	must(t, err)
	for name, want := range map[string]string{
		"PORTYARD_ISA": "process", "PORTYARD_PLATFORM": "", "PORTYARD_WORKERS": "3", "OPENAI_API_KEY": "home", "GH_TOKEN": "config", "LD_PRELOAD": "",
	} {
		if got := os.Getenv(name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}

func TestDamagedEnvIsPlacedWithoutItsSecret(t *testing.T) {
	isolate(t)
	write(t, ".env", "\nOPENAI_API_KEY=\"sk-secret\n")
	if _, err := LoadEnv(""); err == nil || !strings.Contains(err.Error(), ".env:2:") || strings.Contains(err.Error(), "sk-secret") {
		t.Errorf("got %v", err)
	}
}

func TestZone(t *testing.T) {
	for offset, want := range map[string]string{"+0800": "+0800", "-03:30": "-0330", "Z": "+0000", "8": "", "Asia/Tokyo": ""} {
		t.Setenv("PORTYARD_LOCAL_UTC_OFFSET", offset)
		zone, err := Zone()
		if (err != nil) != (want == "") || (err == nil && time.Now().In(zone).Format("-0700") != want) {
			t.Errorf("%s gives %v, %v", offset, zone, err)
		}
	}
}
