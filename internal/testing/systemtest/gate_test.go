package systemtest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/portyard/portyard/coordinator"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/jetstream"
	"github.com/portyard/portyard/protocol"
)

// These match the lines that the manual's jobs run.
var (
	gitHubScript = regexp.MustCompile(`run: \|\n((?: {10}.*\n)+)`)
	gitLabScript = regexp.MustCompile(`script:\n +- (.*\n)`)
)

// runManualsJob runs one of them in a fresh clone, as a user who is not root.
func runManualsJob(t *testing.T, script *regexp.Regexp, u upstream, joinFile string) (code int, output string) {
	t.Helper()
	const nobody = 65534
	page, pageErr := os.ReadFile("../../../docs/ci.md")
	secret, secretErr := os.ReadFile(joinFile)
	program, programErr := os.ReadFile(filepath.Join(binDir, "portyard"))
	dir, err := os.MkdirTemp("", "portyard-ci-") // Another user cannot enter a test's own folder.
	check(t, errors.Join(pageErr, secretErr, programErr, err))
	defer os.RemoveAll(dir)
	check(t, os.WriteFile(filepath.Join(dir, "portyard"), program, 0o755))
	u.git(t, "clone", "--no-hardlinks", string(u), filepath.Join(dir, "checkout"))
	job := exec.CommandContext(t.Context(), "sh", "-ec", "echo user $(id -u)\n"+string(script.FindSubmatch(page)[1])+
		`cat "$PORTYARD_HOME"/runs/*/session.json "$PORTYARD_HOME"/runs/*/junit.xml`)
	job.Dir = filepath.Join(dir, "checkout")
	job.Env = []string{
		"PATH=" + dir + ":" + os.Getenv("PATH"), "HOME=" + dir, "PORTYARD_HOME=" + dir + "/temp", "PORTYARD_JOIN=" + string(secret),
	}
	if script == gitLabScript {
		check(t, os.WriteFile(dir+"/secret", secret, 0o600))
		job.Env = append(job.Env, "PORTYARD_HOME="+job.Dir+"/.portyard", "PORTYARD_JOIN="+dir+"/secret")
	}
	if os.Getuid() == 0 {
		check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, nobody, nobody) }))
		job.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	printed, err := job.CombinedOutput()
	if job.ProcessState == nil {
		t.Fatal(err)
	}
	if strings.HasPrefix(string(printed), "user 0\n") {
		t.Fatal("the job ran as root")
	}
	t.Logf("it exited with %d:\n%.700s", job.ProcessState.ExitCode(), printed)
	return job.ProcessState.ExitCode(), string(printed)
}

func TestTheManualsCIJobGatesACommit(t *testing.T) {
	testbed.NeedContainers(t)
	t.Parallel()
	f := newFarm(t)
	f.start(t)
	f.addNodes(t, 1, false)
	_, joinFile := f.dialAs(t, jetstream.RoleSubmitter, "ci")
	u, _ := newUpstream(t)
	setFlags := func(flags string) {
		makefile := "tool: tool.c\n\t$(CC) " + flags + " tool.c -o tool\ncheck: tool\n\t./tool\n"
		check(t, os.WriteFile(filepath.Join(string(u), "Makefile"), []byte(makefile), 0o644))
	}
	// The project builds only with the recipe that the fleet stores here, under its repository's URL.
	setFlags("$(CFLAGS)")
	u.commit(t, "ZERO")
	recipe := filepath.Join(testbed.Tree(t, map[string]string{"r.json": `{"steps": [{"phase": "build", "command": "make CFLAGS=-DZERO=0"}]}`}), "r.json")
	cli(t, f.env, 0, "replay", recipe, "file://"+string(u), "--no-tests")

	good := u.commit(t, "ZERO * 1")
	for _, script := range []*regexp.Regexp{gitHubScript, gitLabScript} {
		if code, output := runManualsJob(t, script, u, joinFile); code != 0 || !strings.Contains(output, `"commit": "`+good) {
			t.Errorf("on the good commit %s it exited with %d:\n%s", good, code, output)
		}
	}
	setFlags("$(CFLAGS) -msse2")
	u.commit(t, "ZERO * 2")
	if code, output := runManualsJob(t, gitHubScript, u, joinFile); code != 1 || !strings.Contains(output, "-msse2") {
		t.Errorf("with -msse2 it exited with %d:\n%s", code, output)
	}
}

func TestWhatASubmitterMayNotDo(t *testing.T) {
	t.Parallel()
	f := newFarm(t)
	texts := f.receiveWebhook(t)
	f.start(t)
	ports := f.addScriptedPorts(t)
	conn, joinFile := f.dialAs(t, jetstream.RoleSubmitter, "ci")
	rivalConn, _ := f.dialAs(t, jetstream.RoleSubmitter, "rival")
	ci, rival := coordinator.Connect(conn, coordinator.WithSourceCache(t.TempDir())), coordinator.Connect(rivalConn)
	env, ctx := []string{"PORTYARD_HOME=" + t.TempDir(), "PORTYARD_CREDENTIALS=" + joinFile}, t.Context()
	u, _ := newUpstream(t)
	source := "file://" + string(u)
	refused := func(t *testing.T, err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	cli(t, env, 0, "run", source)
	own, err := ci.Jobs(ctx, "")
	check(t, err)

	t.Run("teach the cache, or be on the record", func(t *testing.T) {
		entries, entriesErr := f.client.CacheEntries(ctx)
		history, err := f.client.History(ctx, own[0].Name)
		if check(t, errors.Join(entriesErr, err)); len(entries)+len(history) > 0 {
			t.Errorf("it left %d cache entries and %d jobs in history", len(entries), len(history))
		}
		_, err = f.client.Run(ctx, "")
		refused(t, err, "no runs yet")
		ports.do(func() {
			if job := ports.jobs[0]; !job.Source.Untrusted || !job.Options.NoLLM {
				t.Errorf("its node was given %+v", job)
			}
		})
	})
	cli(t, f.env, 0, "run", source)
	others, err := f.client.Jobs(ctx, "")
	check(t, err)
	other := others[0]
	t.Run("post to the webhook", func(t *testing.T) {
		// Summaries are posted in the order that runs end.
		if first := <-texts; !strings.Contains(first, other.Run) {
			t.Errorf("the first post is not of the operator's run: %s", first)
		}
	})
	t.Run("serve or be served a cached result or an upload", func(t *testing.T) {
		cli(t, env, 0, "run", source)
		if builds := ports.builds(); builds != 3 {
			t.Errorf("three runs made %d builds", builds)
		}
		var found map[string]protocol.Object
		check(t, rivalConn.Call(ctx, "find-sources", []string{"git " + other.Source.Revision}, &found))
		if len(found) > 0 {
			t.Errorf("another submitter finds %v", found)
		}
	})
	t.Run("read or cancel another's run", func(t *testing.T) {
		for _, job := range []protocol.JobRecord{other, own[0]} {
			_, err := rival.Jobs(ctx, job.Run)
			refused(t, err, "there is no run")
			_, err = rival.Digest(ctx, job.Run[:8])
			refused(t, err, "there is no run")
			_, err = rival.Cancel(ctx, job.Run)
			refused(t, err, "there is no run")
			_, err = rival.Job(ctx, job.ID)
			refused(t, err, "there is no job")
			refused(t, rival.FollowLog(ctx, job.ID, io.Discard), "there is no job")
			_, err = rival.ReadResult(ctx, *job.Result)
			refused(t, err, "no run of rival")
		}
		if runs, err := ci.Runs(ctx); err != nil || len(runs) != 2 {
			t.Errorf("it lists %d runs, want its own two: %v", len(runs), err)
		}
	})
	t.Run("use another command", func(t *testing.T) {
		for _, operation := range strings.Fields(`put-cache put-fixes cache fixes history retry plan-retry resume nodes drain enrol
			stats prune admit join revoke members put-schedule schedules remove-schedule fire-schedule put-bisection
			grid overview recipe-edition change-recipe forget-fixes keep-published damage check-store heartbeat claim commit put-image`) {
			refused(t, conn.Call(ctx, operation, nil, nil), "needs an operator's join file")
		}
	})
	t.Run("port what it did not upload, or change the fleet", func(t *testing.T) {
		submit := func(submission protocol.Submission) error {
			if submission.Packages == nil {
				submission.Packages = []protocol.Package{{Name: "a", URL: source}}
			}
			_, err := ci.Submit(ctx, submission)
			return err
		}
		refused(t, submit(protocol.Submission{Packages: []protocol.Package{{Name: "a", URL: "http://127.0.0.1:1/a.git"}}}), "only what it uploads")
		refused(t, submit(protocol.Submission{ID: other.Run}), "is taken")
		for _, options := range []protocol.Options{{Image: "own"}, {RefreshImage: true}, {Optimize: true}, {Model: "large"}} {
			refused(t, submit(protocol.Submission{RunSettings: protocol.RunSettings{Options: options}}), "may not use")
		}
		var many protocol.Submission
		for i := range 101 {
			many.Packages = append(many.Packages, protocol.Package{Name: fmt.Sprint(i), URL: source, Skip: "parked"})
		}
		refused(t, submit(many), "100 jobs")
		borrowed := map[string]any{
			"id": "borrowed", "packages": []protocol.Package{{Name: "a", URL: source}}, "pins": map[string]protocol.Pin{"a": {Source: other.Source}},
		}
		refused(t, rivalConn.Call(ctx, "submit", borrowed, nil), "only what it uploads")

		claims := protocol.RunSettings{Schedule: "nightly", Priority: 9, Health: true, Submitter: "rival", Options: protocol.Options{Node: "scripted"}}
		check(t, submit(protocol.Submission{ID: "claims", RunSettings: claims}))
		run, err := f.client.Run(ctx, "claims")
		if check(t, err); run.Schedule != "" || run.Priority != 0 || run.Health || run.Submitter != "ci" || run.Kind != protocol.KindCheck {
			t.Errorf("its run has the settings %+v", run.RunSettings)
		}
	})
	t.Run("speak as anyone else, or reach the store", func(t *testing.T) {
		file, err := jetstream.ReadJoinFile(joinFile)
		check(t, err)
		config, err := file.DialConfig("")
		check(t, err)
		raw, err := nats.Connect(config.URL, append(config.Options, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
		check(t, err)
		defer raw.Close()
		for _, subject := range []string{
			protocol.SubjectAPI + ".submit", protocol.SubjectNode + ".scripted.commit", protocol.SubjectStage + "._client.a.b",
			protocol.SubjectNode + "." + protocol.SubmitterSender("rival") + ".runs", "$KV.portyard-cache.a", "$JS.API.CONSUMER.MSG.NEXT.PORTYARD_QUEUE.a",
		} {
			check(t, errors.Join(raw.Publish(subject, nil), raw.Flush()))
			refused(t, raw.LastError(), `Permissions Violation for Publish to "`+subject)
		}
	})
}
