package port_test

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	agentnode "github.com/portyard/portyard/agent-node"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/testing/testbed"
	"github.com/portyard/portyard/protocol"
)

// nights ports revisions on one node, whose compile caches are the test's own.
type nights struct {
	t     *testing.T
	pool  *sandbox.Pool
	shelf string
}

// newNights takes the folder of the node's other caches, or nothing for the usual one.
func newNights(t *testing.T, cacheDir ...string) nights {
	testbed.NeedContainers(t)
	cfg := agentnode.Config{Home: t.TempDir(), Name: "test", Slots: 1}
	cfg.Settings = cfg.Settings.OrFromEnv()
	cfg.Settings.Sandbox.HostCacheDir = t.TempDir()
	cfg.Settings.Sandbox.CacheDir = cmp.Or(append(cacheDir, cfg.Settings.Sandbox.CacheDir)...)
	pool, err := agentnode.Sandboxes(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { pool.Close() })
	return nights{t, pool, cfg.Settings.Sandbox.HostCacheDir}
}

// night is what one port made and said.
type night struct {
	protocol.Result
	log     string
	outputs map[string]string
}

// port builds a revision whose files all have the same time, as a reproducible tarball's do. Its test
// is the command that must pass.
func (n nights) port(project string, source files, test string, change ...func(*protocol.Job)) night {
	n.t.Helper()
	dir := testbed.Tree(n.t, source)
	for name := range source {
		if err := os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Unix(1e9, 0)); err != nil {
			n.t.Fatal(err)
		}
	}
	p := testbed.NewPort(n.t, dir)
	p.Config.Sandboxes, p.Job.Source.Project, p.Job.Package.Test = n.pool, project, test
	p.Job.Options = protocol.Options{RequireTests: true, Compare: protocol.CompareNever}
	for _, change := range change {
		change(&p.Job)
	}
	done := night{Result: p.Run().Result, log: p.Text.String(), outputs: map[string]string{}}
	if done.Verification != nil {
		for _, output := range done.Verification.RISCV64 {
			done.outputs[output.Path] = output.SHA256
		}
	}
	return done
}

func (n nights) pass(what string, done night, says string) night {
	n.t.Helper()
	if done.Status != protocol.StatusPass || !strings.Contains(done.log, says) {
		n.t.Fatalf("%s: got %s %s, want a PASS that says %q", what, done.Status, done.Cause, says)
	}
	return done
}

func with(source, changes files) files {
	source = maps.Clone(source)
	maps.Copy(source, changes)
	return source
}

func asReplayOf(done night) func(*protocol.Job) {
	return func(job *protocol.Job) {
		job.Package.Recipe, job.Options.Force, job.Options.NoRepair = done.Recipe, true, true
	}
}

var sumC = files{
	"Makefile": "CFLAGS = -g -O2\nsum: main.o a.o b.o\n\t$(CC) $^ -o $@\n",
	"main.c":   "#include <stdio.h>\nint a(void), b(void);\nint main(void) { printf(\"%d\\n\", a() + b()); }\n",
	"a.c":      "#include \"a.h\"\nint a(void) { return A; }\n",
	"a.h":      "#define A 1\n",
	"b.c":      "#if __has_include(\"b.h\")\nint b(void) { return 20; }\n#else\nint b(void) { return 10; }\n#endif\n",
}

func TestTheNextRevisionCompilesOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	n := newNights(t)
	n.pass("the first night", n.port("sum", sumC, "./sum | grep -x 11"), "0 reused, 3 compiled")

	next := with(sumC, files{"a.h": "#define A 2\n", "b.h": ""})
	warm := n.pass("a changed and a new header", n.port("sum", next, "./sum | grep -x 22"), "1 reused, 2 compiled")
	replayed := n.pass("a replay", n.port("sum", next, "true", asReplayOf(warm)), "")
	if strings.Contains(replayed.log, "compile cache") || !maps.Equal(warm.outputs, replayed.outputs) {
		t.Errorf("the replay used the cache, or made %v where the cached build made %v", replayed.outputs, warm.outputs)
	}
	force := func(job *protocol.Job) { job.Options.Force = true }
	n.pass("--force", n.port("sum", next, "true", force), "0 reused, 3 compiled")

	err := filepath.WalkDir(n.shelf, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.Contains(path, "/files/") {
			return err
		}
		return os.WriteFile(path, []byte("damaged"), 0o644)
	})
	if err != nil {
		t.Fatal(err)
	}
	n.pass("a damaged cache", n.port("sum", next, "./sum | grep -x 22"), "it is damaged")
}

func TestARepairTrialReusesTheFailedBuildsObjects(t *testing.T) {
	t.Parallel()
	n := newNights(t)
	source := with(sumC, files{"b.c": "#include <zlib.h>\nint b(void) { return Z_OK; }\n"})
	// The missing header is named so that no survey finds it before the build.
	source["b.c"] = strings.Replace(source["b.c"], "#include <zlib.h>", "#define HEADER <zlib.h>\n#include HEADER", 1)
	n.pass("a repaired port", n.port("sum", source, "./sum | grep -x 1"), "2 reused")
}

func TestAForeignProgramIsNotHiddenByTheCache(t *testing.T) {
	t.Parallel()
	n := newNights(t)
	// The assembler is run through a copy of one of the node's own programs, and only if the file is compiled.
	source := with(sumC, files{
		"Makefile": "CFLAGS = -Btools/\nsum: main.o a.o b.o\n\t$(CC) $^ -o $@\n",
		"tools/as": "#!/bin/sh\ncp /usr/bin/env /tmp/env$$ && exec /tmp/env$$ /usr/bin/as \"$@\"\n",
	})
	for range 2 {
		if done := n.port("sum", source, "true"); done.Cause != protocol.CauseForeignProgram {
			t.Fatalf("got %s %s", done.Status, done.Cause)
		}
	}
}

var sumGo = files{
	"go.mod":      "module example.invalid/sum\n\ngo 1.22\n",
	"main.go":     "package main\n\nimport (\n\t\"example.invalid/sum/a\"\n\t\"example.invalid/sum/b\"\n)\n\nfunc main() { println(a.A + b.B()) }\n",
	"a/one.go":    "//go:build  linux\n\npackage a\n\nconst A = 1\n",
	"a/two.go":    "//go:build !linux\n\npackage a\n\nconst A = 2\n",
	"b/b.go":      "package b\n\n// #include \"../include/b.h\"\nimport \"C\"\n\nfunc B() int { return C.B }\n",
	"c/c.go":      "package c\n",
	"include/b.h": "#define B 10\n",
}

const runSum = `"$STAGE"/usr/local/bin/sum 2>&1 | grep -x `

func TestGoReusesNothingThatItCannotCheck(t *testing.T) {
	t.Parallel()
	n := newNights(t)
	program := func(job *protocol.Job) {
		job.Package.Recipe = makeRecipe(`go build -buildvcs=false -v ./... && go build -buildvcs=false -o "$STAGE"/usr/local/bin/sum .`)
		job.Package.Recipe.Toolchains = []protocol.Toolchain{protocol.ToolchainGo}
	}
	const compilesC = "\nexample.invalid/sum/c\n"
	n.pass("the first night", n.port("sum", sumGo, runSum+"11", program), compilesC)
	// No file changes its size or its time.
	next := with(sumGo, files{
		"a/one.go": strings.Replace(sumGo["a/one.go"], " linux", "!linux", 1), "a/two.go": strings.Replace(sumGo["a/two.go"], "!linux", " linux", 1),
		"include/b.h": "#define B 20\n",
	})
	if warm := n.pass("the next", n.port("sum", next, runSum+"22", program), ""); strings.Contains(warm.log, compilesC) {
		t.Error("an unchanged package was compiled again")
	}
}

// spoil overwrites every file that the build can reach in any cache, and points its own at the node's shelf.
const spoil = `find /run/portyard /root/.cache /root/go /var/cache -type f \( -mmin -600 -o -path '/run/*' \) ! -name '*.crt' \
  -exec sh -c 'for file; do chmod u+w "$file"; echo spoilt >"$file"; done' sh {} + 2>/dev/null
mv /run/portyard/scratch/compiled /run/portyard/scratch/spoilt; ln -s "$SHELF" /run/portyard/scratch/compiled; true`

func TestAHostileBuildChangesNoOtherProjectsOutputs(t *testing.T) {
	t.Parallel()
	n := newNights(t, t.TempDir())
	// Each build has a system package, a Go module, Go code and C code.
	source := with(sumC, files{
		"go/go.mod":  "module example.invalid/sum\n\ngo 1.22\n\nrequire github.com/google/uuid v1.6.0\n",
		"go/go.sum":  uuidSums,
		"go/main.go": "package main\n\nimport \"github.com/google/uuid\"\n\nfunc main() { println(uuid.Nil.String()) }\n",
	})
	building := func(then string) func(*protocol.Job) {
		return func(job *protocol.Job) {
			recipe := makeRecipe("make && cc main.o a.o b.o -o sum -l:libz.a -u zlibVersion && cd go && go build -buildvcs=false -o id .\n" + then)
			recipe.Packages, recipe.Toolchains = []string{"zlib1g-dev"}, []protocol.Toolchain{protocol.ToolchainGo}
			recipe.Env = map[string]string{"SHELF": n.shelf}
			job.Package.Recipe = recipe
		}
	}
	before := n.pass("the victim", n.port("victim", source, "true", building("")), "0 reused")
	n.pass("another project", n.port("hostile", source, "true", building(spoil)), "")
	submitted := n.port("victim", source, "true", building(spoil), func(job *protocol.Job) { job.Source.Untrusted = true })
	if n.pass("a submitter", submitted, ""); strings.Contains(submitted.log, "compile cache") {
		t.Error("a submitter's build had a compile cache")
	}
	after := n.pass("the victim again", n.port("victim", source, "true", building("")), "3 reused, 0 compiled")
	if len(after.outputs) != 2 || !maps.Equal(before.outputs, after.outputs) {
		t.Errorf("the outputs changed from %v to %v", before.outputs, after.outputs)
	}
}

const uuidSums = `github.com/google/uuid v1.6.0 h1:NIvaJDMOsjHA8n1jAhLSgzrAzy1Hgr+hNrb57e+94F0=
github.com/google/uuid v1.6.0/go.mod h1:TIyPZe4MgqvfeYDBFedMoGGpEw/LqOeaOT+nhxU+yHo=
`

// configuredSum has a configure script that reads version.h and copies a.c.
var configuredSum = with(sumC, files{
	"version.h":    "#define VERSION 100\n",
	"config.guess": "year=$(date +%Y)\n",
	"configure": "sh ./config.guess\npython3 -c pass\necho checking the version\nmkdir -p out/empty\ncp a.c copy.c\nrm stale\nln -s b.c link.c\n" +
		"sed s/VERSION/V/ version.h >config.h\ntouch -d @5 out/old\n",
	"stale":    "",
	"Makefile": "sum: main.o copy.o link.o\n\t$(CC) $^ -o $@\n\ttest -d out/empty -a ! -e stale -a out/old -ot main.c -a config.h -nt main.c\n",
	"main.c":   "#include <stdio.h>\n#include \"config.h\"\nint a(void), b(void);\nint main(void) { printf(\"%d\\n\", V + a() + b()); }\n",
})

func configuring(then string) func(*protocol.Job) {
	return func(job *protocol.Job) {
		job.Package.Recipe = makeRecipe("make")
		configure := protocol.Step{Phase: protocol.PhaseConfigure, Command: "sh configure\n" + then}
		job.Package.Recipe.Steps = append([]protocol.Step{configure}, job.Package.Recipe.Steps...)
	}
}

const configuringReused = "configuring is reused"

func TestConfiguringIsReusedUntilWhatItReadChanges(t *testing.T) {
	t.Parallel()
	n, source := newNights(t), configuredSum
	for _, night := range []struct {
		what    string
		changes files
		sum     string
		reused  bool
	}{
		{"the first night", nil, "111", false},
		{"files that it did not read", files{"a.h": "#define A 2\n", "b.c": "int b(void) { return 30; }\n"}, "132", true},
		{"a file that it read", files{"version.h": "#define VERSION 200\n"}, "232", false},
		{"a file that it copied", files{"a.c": "int a(void) { return 3; }\n"}, "233", false},
		{"a new file", files{"c.c": "\n"}, "233", false},
	} {
		source = with(source, night.changes)
		done := n.pass(night.what, n.port("sum", source, "./sum | grep -x "+night.sum, configuring("")), "checking the version")
		if strings.Contains(done.log, configuringReused) != night.reused {
			t.Fatalf("%s: want reused to be %t", night.what, night.reused)
		}
	}
}

func TestConfiguringThatLooksBeyondTheSourceIsNotKept(t *testing.T) {
	t.Parallel()
	n := newNights(t)
	for then, why := range map[string]string{
		"sh dated":                     "./dated may use the date",
		"mkdir /opt/made":              "outside the source",
		`mkdir "$STAGE/made"`:          "outside the source",
		"git init -q && git status -s": "it reads git's data",
	} {
		n.pass(then, n.port("sum", with(configuredSum, files{"dated": "echo $SOURCE_DATE_EPOCH >epoch\n"}), "true", configuring(then)), why)
	}
}
