package gorelease

import (
	"archive/zip"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/mod/module"
)

func TestOnlyReleasesAreValid(t *testing.T) {
	for name, want := range map[string]bool{
		"go1.26.5": true, "go1.27rc1": true, "go1.21.0": true,
		"go1.20.14": false, "go1.26": false, "local": false, "go1.26.5+auto": false, "go1.26.5/../x": false, "go1.26.5\n": false, "": false,
	} {
		if Valid(name) != want {
			t.Errorf("Valid(%q) is %t", name, !want)
		}
	}
}

var release = module.Version{Path: "golang.org/toolchain", Version: "v0.0.1-go1.26.5.linux-amd64"}

func zipOf(files map[string]string) func(io.Writer) error {
	return func(w io.Writer) error {
		archive := zip.NewWriter(w)
		for name, text := range files {
			file, err := archive.Create(release.String() + "/" + name)
			if err != nil {
				return err
			}
			if _, err := io.WriteString(file, text); err != nil {
				return err
			}
		}
		return archive.Close()
	}
}

func TestABadDownloadLeavesNothing(t *testing.T) {
	for name, fetch := range map[string]func(io.Writer) error{
		"failed":     func(io.Writer) error { return errors.New("no network") },
		"escaping":   zipOf(map[string]string{"bin/go": "", "../../x": ""}),
		"no command": zipOf(map[string]string{"VERSION": ""}),
	} {
		store := t.TempDir()
		err := install(filepath.Join(store, "go"), "/go", release, fetch)
		if left, _ := os.ReadDir(store); err == nil || len(left) > 0 {
			t.Errorf("%s: got %v, and %v is left", name, err, left)
		}
	}
}

// hostGo answers as a go command does that compiles for another machine.
const hostGo = `#!/bin/sh
case $* in
version) echo "go version go1.26.5 linux/HOST" ;;
'env GOHOSTARCH') echo HOST ;;
'env GOPATH') echo "$HOME/go" ;;
'env GOBIN') echo "$GOBIN" ;;
'list -e tool') echo example.test/gen/v2 ;;
'install .') [ -z "$GOBIN" ] && mkdir -p "$HOME/go/bin/linux_$GOARCH" && : >"$HOME/go/bin/linux_$GOARCH/program" ;;
*) echo "$GOARCH/$CGO_ENABLED $*" ;;
esac`

func TestTheWrapperShowsANativeGo(t *testing.T) {
	home := t.TempDir()
	root := filepath.Join(home, "release")
	files := map[string]string{"bin/go": strings.ReplaceAll(hostGo, " HOST", " "+runtime.GOARCH), "bin/uname": "#!/bin/sh\necho $MACHINE", "src/_go.mod": ""}
	files["bin/go"] = strings.ReplaceAll(files["bin/go"], "/HOST", "/"+runtime.GOARCH)
	if err := install(root, root, release, zipOf(files)); err != nil {
		t.Fatal(err)
	}
	for script, want := range map[string]string{
		"go version":                    "go version go1.26.5 linux/riscv64",
		"go env GOHOSTARCH":             "riscv64",
		"CC=sh go build":                "riscv64/1 build",
		"CC=absent go build":            "riscv64/ build",
		"CC=sh GOOS=windows go build":   "riscv64/ build",
		"CC=sh MACHINE=x86_64 go build": "/ build",
		"CC=sh go tool gen -x":          "riscv64/1 run example.test/gen/v2 -x",
		"CC=sh go tool nm":              "riscv64/1 tool nm",
		"ls release/src":                "go.mod",
		"GOBIN=$HOME/to go install . && go install . && ls to/* go/bin/*": "go/bin/program\nto/program",
	} {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "MACHINE=riscv64", "PATH=" + root + "/bin:/usr/bin:/bin"}
		if got, err := cmd.CombinedOutput(); err != nil || strings.TrimSpace(string(got)) != want {
			t.Errorf("%s: got %q and %v, want %q", script, got, err, want)
		}
	}
}
