package boardnode

import (
	"os"
	"strings"
	"testing"
)

func TestParseRemote(t *testing.T) {
	for address, want := range map[string]string{
		"vf2":                    "vf2",
		" porter@vf2.lab:2222 ":  "porter@vf2.lab:2222",
		"ssh://me@corp@10.0.0.7": "me@corp@10.0.0.7",
		"porter@[::1]:2222":      "porter@[::1]:2222",
		"porter@::1":             "porter@::1",
		"":                       "",
		"porter@":                "",
		"-oBatchMode=yes":        "",
		"-l@vf2":                 "",
		"vf2:99999":              "",
		"vf2:ssh":                "",
		"vf2;id":                 "",
	} {
		got, err := parseAddress(address)
		if got.String() != want || (err != nil) != (want == "") {
			t.Errorf("parseAddress(%q) = %q, %v; want %q", address, got, err, want)
		}
	}
}

func FuzzParseRemote(f *testing.F) {
	f.Add("porter@[fe80::1%eth0]:22")
	f.Fuzz(func(t *testing.T, address string) {
		remote, err := parseAddress(address)
		if err == nil && (strings.HasPrefix(remote.String(), "-") || strings.ContainsAny(remote.String(), " \n;'\"$`|&")) {
			t.Errorf("%q was let through as %q", address, remote)
		}
	})
}

func TestRemoteFromEnv(t *testing.T) {
	for _, c := range []struct{ env, want, problem string }{
		{env: "ATESOR_SSH_HOST=vf2", want: "vf2"},
		{env: "ATESOR_SSH_HOSTNAME=vf2 ATESOR_SSH_USER=me ATESOR_SSH_PORT=2222 ATESOR_SSH_IDENTITY_FILE=~/k", want: "me@vf2:2222~/k"},
		{env: "ATESOR_SSH_HOST=old PORTYARD_SSH_HOST=me@new", want: "me@new"},
		{env: "ATESOR_SSH_HOST=vf2 ATESOR_REMOTE_WORKDIR=/w PORTYARD_SSH_CONFIG=c", want: "vf2/wc"},
		{env: "", problem: "needs a board"},
		{env: "ATESOR_SSH_HOST=vf2 ATESOR_SSH_PORT=22", problem: "cannot be mixed"},
		{env: "ATESOR_SSH_HOST=vf2 ATESOR_SSH_PASSWORD=secret", problem: "ATESOR_SSH_PASSWORD is not a setting"},
		{env: "ATESOR_SSH_USER=me", problem: "HOSTNAME is not set"},
		{env: "ATESOR_SSH_HOSTNAME=vf2 ATESOR_SSH_PORT=ssh", problem: "1 to 65535"},
	} {
		t.Run(c.env, func(t *testing.T) {
			for _, entry := range os.Environ() {
				if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "ATESOR_") || strings.HasPrefix(name, "PORTYARD_") {
					t.Setenv(name, "")
				}
			}
			for entry := range strings.FieldsSeq(c.env) {
				name, value, _ := strings.Cut(entry, "=")
				t.Setenv(name, value)
			}
			remote, err := remoteFromEnv()
			if got := remote.String() + remote.IdentityFile + remote.WorkDir + remote.ConfigFile; got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			wantError(t, err, c.problem)
		})
	}
}

// wantError expects no error for an empty text.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if text == "" && err != nil || text != "" && (err == nil || !strings.Contains(err.Error(), text)) {
		t.Fatalf("got error %v, want %q", err, text)
	}
}

func TestCapacity(t *testing.T) {
	for name, c := range map[string]struct {
		cfg           Config
		cores, gib    int64
		slots, jobMiB int64
	}{
		"one small core":         {Config{}, 1, 1, 1, 768},
		"four cores":             {Config{}, 4, 8, 1, 7680},
		"eight cores":            {Config{}, 8, 16, 2, 7680},
		"eight cores, no memory": {Config{}, 8, 4, 1, 3840},
		"a server":               {Config{}, 64, 128, 16, 7680},
		"a driven server":        {Config{SSH: &Remote{}}, 64, 128, 3, 40960},
		"chosen":                 {Config{Slots: 4}, 4, 8, 4, 1920},
	} {
		if slots, bytes := c.cfg.capacity(int(c.cores), c.gib<<20); int64(slots) != c.slots || bytes>>20 != c.jobMiB {
			t.Errorf("%s: %d slots of %d MiB, want %d of %d", name, slots, bytes>>20, c.slots, c.jobMiB)
		}
	}
}
