package jetstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/portyard/portyard/protocol"
)

// guardedFleet is a store behind authentication, with a coordinator that echoes who asked.
type guardedFleet struct {
	authority *Authority
	url       string
	owner     *Conn
	store     *Store
	// reload applies a change of members.
	reload func()
	// nextAckFormat starts an external server with the format that NATS has announced.
	nextAckFormat bool
}

func succeeds(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onEachServer runs a test on the embedded server, and on a stock one with the written configuration.
func onEachServer(t *testing.T, test func(*testing.T, *guardedFleet)) {
	for name, start := range map[string]func(*testing.T, *guardedFleet){
		"embedded": startGuardedEmbedded, "external": startGuardedExternal,
		"external with the next ack format": func(t *testing.T, f *guardedFleet) {
			f.nextAckFormat = true
			startGuardedExternal(t, f)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			authority, err := OpenAuthority(t.TempDir())
			succeeds(t, err)
			f := &guardedFleet{authority: authority, reload: func() {}}
			start(t, f)
			f.store, err = OpenStore(t.Context(), f.owner, StoreConfig{})
			succeeds(t, err)
			stop, err := f.owner.Serve(func(_ context.Context, request Request) (any, error) {
				var text string
				err := request.Decode(&text)
				return request.Sender + ":" + text, err
			})
			succeeds(t, err)
			t.Cleanup(stop)
			test(t, f)
		})
	}
}

func startGuardedEmbedded(t *testing.T, f *guardedFleet) {
	s, err := StartSecureServer(t.Context(), ServerConfig{Dir: t.TempDir()}, f.authority, "127.0.0.1:0")
	succeeds(t, err)
	t.Cleanup(s.Close)
	f.url = s.URL()
	f.owner, err = s.Connect(t.Context(), "")
	succeeds(t, err)
	t.Cleanup(f.owner.Close)
}

func startGuardedExternal(t *testing.T, f *guardedFleet) {
	succeeds(t, f.authority.Advertise(f.authority.OwnEndpoint(nil), true))
	own := f.issue(t, RoleCoordinator, "coordinator")
	dir := filepath.Dir(f.authority.ServerConfigFile())
	config := fmt.Sprintf("listen: 127.0.0.1:-1\njetstream {store_dir: %q}\nfeature_flags {js_ack_fc_v2: %[3]t}\ntls {cert_file: %[2]q, key_file: %[2]q, timeout: 20}\naccounts {\ninclude accounts.conf\n}\n",
		t.TempDir(), filepath.Join(dir, certificateFile), f.nextAckFormat)
	succeeds(t, os.WriteFile(filepath.Join(dir, "server.conf"), []byte(config), 0o600))
	options, err := server.ProcessConfigFile(filepath.Join(dir, "server.conf"))
	succeeds(t, err)
	options.NoSigs = true
	s, err := server.NewServer(options)
	succeeds(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	// nats-server 2.15 starts a new account's imports only at the second reload.
	f.url, f.reload = s.ClientURL(), func() { succeeds(t, errors.Join(s.Reload(), s.Reload())) }
	f.owner = f.join(t, own)
}

func (f *guardedFleet) issue(t *testing.T, role Role, name string) JoinFile {
	t.Helper()
	file, err := f.authority.Issue(role, name)
	succeeds(t, err)
	f.reload()
	return file
}

func (f *guardedFleet) dial(t *testing.T, file JoinFile, options ...nats.Option) (*Conn, error) {
	t.Helper()
	config, err := file.DialConfig(f.url)
	succeeds(t, err)
	config.Options = append(config.Options, options...)
	conn, err := Dial(t.Context(), config)
	if err == nil {
		t.Cleanup(conn.Close)
	}
	return conn, err
}

func (f *guardedFleet) join(t *testing.T, file JoinFile, options ...nats.Option) *Conn {
	t.Helper()
	conn, err := f.dial(t, file, options...)
	succeeds(t, err)
	return conn
}

func arrives[T any](t *testing.T, what string, channel <-chan T) T {
	t.Helper()
	select {
	case value := <-channel:
		return value
	case <-time.After(time.Minute):
		t.Fatalf("%s never came", what)
		panic("unreachable")
	}
}

func TestNodeRightsSufficeForItsWork(t *testing.T) {
	onEachServer(t, func(t *testing.T, f *guardedFleet) {
		ctx, node := t.Context(), f.join(t, f.issue(t, RoleNode, "n1"))
		long := strings.Repeat("x", 3<<20)
		var reply string
		succeeds(t, node.Call(ctx, protocol.OpCommit, long, &reply))
		if reply != "n1:"+long {
			t.Errorf("a call in several parts was answered with %.20q", reply)
		}

		lane := protocol.Lane{Platform: "debian", Target: protocol.TargetQEMU}
		succeeds(t, f.store.Queue.Open(ctx, lane))
		succeeds(t, f.store.Queue.Offer(ctx, lane, "run.0"))
		delivery, err := node.Puller(lane).Next(ctx)
		succeeds(t, err)
		succeeds(t, delivery.message.DoubleAck(ctx))
		if delivery.Offer.Job != "run.0" {
			t.Errorf("pulled %+v", delivery.Offer)
		}

		staged, err := node.Stage(ctx, Upload("batch", "log"), strings.NewReader(long), time.Minute)
		succeeds(t, err)
		content, err := io.ReadAll(f.store.Staging.Open(ctx, "n1", staged.Upload, staged.Size))
		if err != nil || string(content) != long {
			t.Errorf("staged %d bytes: %v", len(content), err)
		}

		woken := make(chan struct{}, 1)
		_, err = node.OnWake(func() { woken <- struct{}{} })
		succeeds(t, errors.Join(err, node.nats.Flush()))
		f.owner.Wake("n1")
		arrives(t, "the wake-up", woken)
	})
}

func TestDenials(t *testing.T) {
	store := map[string]string{
		"write a job record":   "$KV.portyard-jobs.run.0",
		"write the cache":      "$KV.portyard-cache.zlib",
		"overwrite an object":  metaSubjectOf("sha256-00"),
		"add to an object":     chunkSubject + "x",
		"purge objects":        "$JS.API.STREAM.PURGE." + objectStream,
		"purge staging":        "$JS.API.STREAM.PURGE." + stagingStream,
		"delete the queue":     "$JS.API.STREAM.DELETE." + queueStream,
		"read staging":         "$JS.API.DIRECT.GET." + stagingStream,
		"create a consumer":    "$JS.API.CONSUMER.CREATE." + objectStream + ".c",
		"delete a lane":        "$JS.API.CONSUMER.DELETE." + queueStream + ".debian_qemu",
		"offer a job":          protocol.SubjectQueue + ".debian.qemu",
		"pose as another node": protocol.SubjectNode + ".n2.commit",
		"stage as another":     protocol.SubjectStage + ".n2.batch.log",
		"answer another node":  protocol.SubjectInbox + ".n2.call.1",
	}
	beyondNodes := map[string]string{
		"submit a run":      protocol.SubjectAPI + ".submit",
		"stage as a client": protocol.SubjectStage + "._client.batch.source",
	}
	onEachServer(t, func(t *testing.T, f *guardedFleet) {
		for role, more := range map[Role][]map[string]string{
			RoleNode:     {beyondNodes, {"admit a node": joinSubject}},
			RoleEnroller: {beyondNodes, {"pull a job": "$JS.API.CONSUMER.MSG.NEXT." + queueStream + ".debian_qemu"}},
			RoleOperator: nil,
		} {
			denials := make(chan error, 1)
			conn := f.join(t, f.issue(t, role, string(role)), nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { denials <- err }))
			expectDenial := func(action, subject string, err error) {
				succeeds(t, err)
				err = arrives(t, fmt.Sprintf("the denial to let a %s %s", role, action), denials)
				if !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), subject) {
					t.Errorf("a %s tried to %s: %v", role, action, err)
				}
			}
			for _, actions := range append(more, store) {
				for action, subject := range actions {
					expectDenial(action, subject, conn.nats.Publish(subject, []byte("{}")))
				}
			}
			for _, subject := range []string{">", protocol.SubjectInbox + ".n2.>", protocol.SubjectAPI + ".*", protocol.SubjectStage + ".>"} {
				_, err := conn.nats.SubscribeSync(subject)
				expectDenial("listen", subject, err)
			}
		}
	})
}

func TestAnswersToANodeCannotLandInTheStore(t *testing.T) {
	onEachServer(t, func(t *testing.T, f *guardedFleet) {
		ctx, node := t.Context(), f.join(t, f.issue(t, RoleNode, "n1"))
		jobs, err := f.store.Bucket(ctx, "jobs")
		succeeds(t, err)
		succeeds(t, jobs.Put(ctx, "record", "intact"))
		for _, subject := range []string{protocol.SubjectStage + ".n1.batch.log", protocol.SubjectNode + ".n1.heartbeat"} {
			succeeds(t, node.nats.PublishMsg(&nats.Msg{Subject: subject, Reply: jobs.subject("record"), Header: nats.Header{headerReplyTo: {jobs.subject("record")}}}))
		}
		// Both are answered in order, so these follow the answers above.
		succeeds(t, node.StageChunk(ctx, Upload("batch", "trace"), 0, []byte("x")))
		succeeds(t, node.Call(ctx, protocol.OpHeartbeat, "", nil))
		succeeds(t, jobs.Put(ctx, "later", ""))
		var record string
		if _, err := jobs.Get(ctx, "record", &record); err != nil || record != "intact" {
			t.Errorf("the record is now %q: %v", record, err)
		}
	})
}

func TestOnlyMembersConnect(t *testing.T) {
	onEachServer(t, func(t *testing.T, f *guardedFleet) {
		member := f.issue(t, RoleNode, "n1")
		stranger, _, err := NewIdentity(RoleNode, "n1")
		succeeds(t, err)
		stranger.Endpoint = member.Endpoint
		if _, err := f.dial(t, stranger); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("an unknown key: %v", err)
		}
		public, _ := member.Member()
		wrong, _ := nkeys.CreateUser()
		if _, err := f.dial(t, member, nats.Nkey(public.Key, wrong.Sign)); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("a member's key with another's signature: %v", err)
		}
		if _, err := f.dial(t, member, func(o *nats.Options) error { o.Nkey, o.SignatureCB = "", nil; return nil }); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("no key: %v", err)
		}
		other, err := OpenAuthority(t.TempDir())
		succeeds(t, err)
		member.Endpoint = other.OwnEndpoint(nil)
		if _, err := f.dial(t, member); err == nil || !strings.Contains(err.Error(), "unknown authority") {
			t.Errorf("a server of another fleet: %v", err)
		}
	})
}

func TestRevocationNeedsNoRestart(t *testing.T) {
	onEachServer(t, func(t *testing.T, f *guardedFleet) {
		file, closed := f.issue(t, RoleNode, "n1"), make(chan struct{})
		bystander := f.join(t, f.issue(t, RoleNode, "n2"))
		f.join(t, file, nats.ClosedHandler(func(*nats.Conn) { close(closed) }))
		_, err := f.authority.Revoke("n1")
		succeeds(t, err)
		f.reload()
		arrives(t, "the end of the revoked connection", closed)
		if _, err := f.dial(t, file); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("a revoked file: %v", err)
		}
		succeeds(t, bystander.Call(t.Context(), protocol.OpHeartbeat, "", nil))
		succeeds(t, f.join(t, f.issue(t, RoleNode, "n1")).Call(t.Context(), protocol.OpHeartbeat, "", nil))
	})
}
