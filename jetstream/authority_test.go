package jetstream

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestAuthoritySurvivesARestart(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, OperatorFile)
	keep := func() (*Authority, JoinFile) {
		authority, err := OpenAuthority(dir)
		succeeds(t, err)
		file, err := authority.Keep(RoleOperator, path)
		succeeds(t, err)
		return authority, file
	}
	_, first := keep()
	authority, second := keep()
	if first.Seed != second.Seed || first.CA != second.CA {
		t.Error("a restart changed the operator's file")
	}
	_, err := authority.Revoke("operator")
	succeeds(t, err)
	if _, third := keep(); third.Seed == first.Seed {
		t.Error("a revoked key came back")
	}
	for _, name := range []string{caFile, rosterFile, OperatorFile} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s is not private: %v", name, err)
		}
	}
	succeeds(t, os.Remove(filepath.Join(dir, caFile)))
	if _, err := OpenAuthority(dir); err == nil {
		t.Error("a lost CA was silently replaced")
	}
}

func TestAuthorityRefusesBadMembers(t *testing.T) {
	authority, err := OpenAuthority(t.TempDir())
	succeeds(t, err)
	_, err = authority.Issue(RoleNode, "n1")
	succeeds(t, err)
	for _, name := range []string{"n1", "", "*", "a.b", ">", "_client", "a\nb", `a"`} {
		if _, err := authority.Issue(RoleNode, name); err == nil {
			t.Errorf("admitted %q", name)
		}
	}
	if _, err := authority.Issue("root", "n2"); err == nil {
		t.Error("admitted an unknown role")
	}
}

func TestReadJoinFile(t *testing.T) {
	dir := t.TempDir()
	authority, err := OpenAuthority(dir)
	succeeds(t, err)
	path := filepath.Join(dir, "file.json")
	file, err := authority.Keep(RoleOperator, path)
	succeeds(t, err)
	clean, err := os.ReadFile(path)
	succeeds(t, err)
	for name, c := range map[string]struct{ text, wantErr string }{
		"saved on Windows": {"\ufeff" + strings.ReplaceAll(string(clean), "\n", "\r\n"), ""},
		"cut short":        {string(clean[:len(clean)-5]), "not a join file"},
		"empty":            {"", "not a join file"},
		"a mistyped key":   {strings.Replace(string(clean), file.Seed, file.Seed[:50], 1), "damaged"},
		"a later format":   {string(bytes.Replace(clean, []byte(`"version": 1`), []byte(`"version": 99`), 1)), "upgrade"},
	} {
		succeeds(t, os.WriteFile(path, []byte(c.text), 0o600))
		_, err := ReadJoinFile(path)
		if (err == nil) != (c.wantErr == "") || err != nil && (!strings.Contains(err.Error(), c.wantErr) || strings.Contains(err.Error(), file.Seed[:20])) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestPlainConnectionsStayOnLoopback(t *testing.T) {
	for servers, allowed := range map[string]bool{
		"nats://127.0.0.1:4222": true, "localhost:4222, nats://[::1]:4223": true,
		"nats://farm.example:4222": false, "127.0.0.1:1,192.0.2.1:2": false, "nats://127.0.0.1@farm.example": false,
	} {
		if _, err := (JoinFile{Endpoint: Endpoint{Plain: true}}).DialConfig(servers); (err == nil) != allowed {
			t.Errorf("%s: %v", servers, err)
		}
	}
}

func TestAServerKnowsWhatACommandChangedWhileItWaitedForTheStore(t *testing.T) {
	dir := t.TempDir()
	command, err := OpenAuthority(dir)
	succeeds(t, err)
	_, err = command.Issue(RoleNode, "removed")
	succeeds(t, err)
	waiting, err := OpenAuthority(dir)
	succeeds(t, err)
	_, err = command.Revoke("removed")
	succeeds(t, err)
	_, err = command.Issue(RoleNode, "added")
	succeeds(t, err)

	server, err := StartSecureServer(t.Context(), ServerConfig{Dir: t.TempDir()}, waiting, "127.0.0.1:0")
	succeeds(t, err)
	defer server.Close()
	if members := waiting.Members(); len(members) != 1 || members[0].Name != "added" {
		t.Errorf("the server lets in %v", members)
	}
}

func TestCommandsThatStartTogetherShareOneCA(t *testing.T) {
	dir, cas := t.TempDir(), make([]string, 8)
	var commands sync.WaitGroup
	for i := range cas {
		commands.Go(func() {
			if authority, err := OpenAuthority(dir); err != nil {
				t.Error(err)
			} else {
				cas[i] = authority.OwnEndpoint(nil).CA
			}
		})
	}
	commands.Wait()
	if distinct := len(slices.Compact(cas)); distinct != 1 {
		t.Errorf("got %d CAs", distinct)
	}
}
