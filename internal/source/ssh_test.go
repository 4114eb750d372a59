package source

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/portyard/portyard/protocol"
)

// serveUploadPack answers every command of one SSH connection with the repository.
func serveUploadPack(conn net.Conn, config *ssh.ServerConfig, repo string) {
	defer conn.Close()
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			if _ = request.Reply(true, nil); request.Type == "exec" {
				cmd := exec.Command("git", "upload-pack", repo)
				cmd.Stdout = channel
				stdin, _ := cmd.StdinPipe()
				go func() { _, _ = io.Copy(stdin, channel); _ = stdin.Close() }()
				_ = cmd.Run()
				_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
				_ = channel.Close()
			}
		}
	}
}

func TestGitOverSSH(t *testing.T) {
	repo, keys, cfg := t.TempDir(), t.TempDir()+"/with space", testConfig(t)
	commit(t, repo, "private")
	_, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	must(t, err)
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(offered.Marshal(), signer.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	config.AddHostKey(signer)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serveUploadPack(conn, config, repo)
		}
	}()
	host := listener.Addr().String()
	pkg := protocol.Package{URL: "ssh://git@" + host + "/x.git"}
	_, _, err = obtain(t, cfg, pkg)
	wantFailure(t, err, protocol.CauseBadSource, "no SSH key is configured")

	block, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	cfg.SSHKeys = map[string]string{host: write(t, keys, "id", string(pem.EncodeToMemory(block)))}
	must(t, os.Chmod(cfg.SSHKeys[host], 0o600))
	cfg.KnownHosts = write(t, keys, "known_hosts", "")
	_, _, err = obtain(t, cfg, pkg)
	wantFailure(t, err, protocol.CauseBadSource, "known_hosts")

	write(t, keys, "known_hosts", knownhosts.Line([]string{host}, signer.PublicKey())+"\n")
	dir, _, err := obtain(t, cfg, pkg)
	must(t, err)
	wantFile(t, dir, "main.c", "private")
}
