package engine

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// withPrograms leaves on the PATH only the probe's tools and the given scripts.
func withPrograms(t *testing.T, scripts map[string]string) {
	t.Helper()
	dir := t.TempDir()
	for name := range strings.FieldsSeq("sh id nproc uname awk cat grep sed mkdir mv") {
		path, err := exec.LookPath(name)
		if err == nil && scripts[name] == "" {
			err = os.Symlink(path, filepath.Join(dir, name))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
}

func TestOnlyAnEngineThatServesIsChosen(t *testing.T) {
	const oldPodman, podman = "echo podman version 3.4.4", "echo podman version 4.9.3"
	const oldDocker, docker = "echo '20.10.24+dfsg1 [name=seccomp,profile=default]'", "echo '26.1.5+dfsg1 [name=seccomp,profile=builtin]'"
	for name, test := range map[string]struct {
		programs map[string]string
		want     string
	}{
		"podman first":              {map[string]string{Podman: podman, Docker: docker}, "chose podman 4.9.3"},
		"Docker beside old podman":  {map[string]string{Podman: oldPodman, Docker: docker}, "chose docker 26.1.5"},
		"Ubuntu 22.04's podman":     {map[string]string{Podman: oldPodman}, "podman 3.4.4 is older than 4.0"},
		"Debian 12's Docker":        {map[string]string{Docker: oldDocker}, "docker 20.10.24+dfsg1 is older than 23.0"},
		"a client without a daemon": {map[string]string{Docker: "echo ' []'"}, "daemon does not answer"},
		"a refused socket":          {map[string]string{Docker: "exit 1"}, "docker group"},
	} {
		t.Run(name, func(t *testing.T) {
			withPrograms(t, test.programs)
			var got string
			if found, err := probe(t.Context(), Local{}, ""); err != nil {
				got = err.Error()
			} else {
				got = "chose " + found.String()
			}
			if !strings.Contains(got, test.want) {
				t.Errorf("got %q, want %q in it", got, test.want)
			}
		})
	}
}

// runLine returns the command of a container on a host for which probeScript printed facts.
func runLine(t *testing.T, name, facts string) []string {
	t.Helper()
	found, err := readCapabilities(name, "installed yes\n"+facts)
	if err != nil {
		t.Fatal(err)
	}
	return (&Engine{Capabilities: found, owner: &owner{}}).RunCommand(Container{})
}

func TestNoNewPrivilegesGoesOnlyWhereCrunWouldStackProfiles(t *testing.T) {
	for _, test := range []struct {
		engine, facts string
		want          bool
	}{
		{Podman, "version 5.4.2\nuid 0\ncrun-profile yes\n", false},
		{Podman, "version 5.4.2\nuid 0\ncrun-profile yes\nrunc yes\n", true},
		{Podman, "version 5.4.2\nuid 1000\ncrun-profile yes\n", true},
		{Podman, "version 4.3.1\nuid 0\n", true},
		{Docker, "version 26.1.5 []\nuid 0\ncrun-profile yes\n", true},
	} {
		if got := slices.Contains(runLine(t, test.engine, test.facts), "--security-opt=no-new-privileges"); got != test.want {
			t.Errorf("%s with %q: got %v", test.engine, test.facts, got)
		}
	}
}

func TestDockerIsGivenEveryProxyVariable(t *testing.T) {
	t.Setenv("http_proxy", "http://alice:secret@proxy.example:3128")
	last := map[string]string{}
	for _, arg := range runLine(t, Docker, "version 26.1.5 []\n") {
		if setting, ok := strings.CutPrefix(arg, "--env="); ok {
			name, value, _ := strings.Cut(setting, "=")
			last[name] = value
		}
	}
	for name := range strings.FieldsSeq("http_proxy https_proxy ftp_proxy all_proxy no_proxy") {
		for _, name := range []string{name, strings.ToUpper(name)} {
			if _, given := last[name]; !given {
				t.Errorf("%s is left to Docker's config.json", name)
			}
		}
	}
	if got := last["http_proxy"]; got != "http://proxy.example:3128" {
		t.Errorf("http_proxy ends as %q", got)
	}
}

func TestGitTrustsAWorkspaceThatRootDoesNotOwn(t *testing.T) {
	for facts, want := range map[string]bool{
		"uid 1000\nversion 26.1.5 []\n": true, "uid 0\nversion 26.1.5 []\n": false, "uid 1000\nversion 26.1.5 [name=rootless]\n": false,
	} {
		if got := slices.Contains(runLine(t, Docker, facts), "--env=GIT_CONFIG_KEY_0=safe.directory"); got != want {
			t.Errorf("%q: got %v", facts, got)
		}
	}
}

func TestABoardsSeccompProfileAllowsRISCVsCalls(t *testing.T) {
	for name, has := range map[string]string{"podman 4.3": ``, "podman 5": `"riscv_flush_icache", `} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "seccomp.json")
			if err := os.WriteFile(path, []byte(`{"names": [`+has+`"restart_syscall", "rmdir"]}`), 0o644); err != nil {
				t.Fatal(err)
			}
			t.Setenv("XDG_DATA_HOME", t.TempDir())
			withPrograms(t, map[string]string{"uname": "echo riscv64", Podman: `[ "$1" = info ] && echo ` + path + ` || echo podman version 4.3.1`})
			found, err := probe(t.Context(), Local{}, Podman)
			if err != nil {
				t.Fatal(err)
			}
			var profile struct{ Names []string }
			copied, _ := os.ReadFile(found.seccomp)
			err = json.Unmarshal(copied, &profile)
			if slices.Sort(profile.Names); strings.Join(profile.Names, " ") != "restart_syscall riscv_flush_icache riscv_hwprobe rmdir" {
				t.Errorf("the copy is %s (%v)", copied, err)
			}
		})
	}
}

func TestTheRemedyForAnOldReleaseIsANewerOne(t *testing.T) {
	found, _ := readCapabilities(Docker, "installed yes\nversion 26.1.5\nVERSION_ID=\"22.04\"\nID=ubuntu\nID_LIKE=debian\n")
	if got := engineRemedy(found.Release, ""); !strings.Contains(got, "Ubuntu 24.04") {
		t.Errorf("got %q", got)
	}
}
