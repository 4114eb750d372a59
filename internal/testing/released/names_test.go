package released

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	agentnode "github.com/portyard/portyard/agent-node"
	boardnode "github.com/portyard/portyard/board-node"
	"github.com/portyard/portyard/coordinator"
)

// apidiff does not look inside a type of another package, so it misses a change to these.
func TestTypesDeclaredInternallyKeepTheirMembers(t *testing.T) {
	members := map[string]bool{}
	for name, value := range map[string]any{
		"CauseGroup": coordinator.CauseGroup{}, "Comparison": coordinator.Comparison{},
		"Difference": coordinator.Difference{}, "Disagreement": coordinator.Disagreement{},
		"InputChange": coordinator.InputChange{}, "Verdict": coordinator.Verdict{}, "Disk": coordinator.Disk{},
		"Pruned": coordinator.Pruned{}, "Retention": coordinator.Retention{}, "Webhook": coordinator.Webhook{},
		"Config.Sources": coordinator.Config{}.Sources, "boardnode.Config.Home": boardnode.Config{}.Home,
	} {
		kind := reflect.TypeOf(value)
		for field := range kind.Fields() {
			if field.IsExported() {
				members[strings.TrimSpace(fmt.Sprint(name, ".", field.Name, " ", field.Type.Kind(), " ", field.Tag))] = true
			}
		}
		for method := range reflect.PointerTo(kind).Methods() {
			members[name+"."+method.Name+"()"] = true
		}
	}
	for method := range reflect.TypeOf(agentnode.Sandboxes).Out(0).Methods() {
		members["agentnode.Sandboxes()."+method.Name+"()"] = true
	}
	wantLines(t, "members.txt", members)
}

// The compiler refuses an internal import from another module, so this shows that the public names are enough.
func TestAnotherModuleCanUseTheClient(t *testing.T) {
	if *update {
		t.Skip("the release has no Connect")
	}
	root, err := filepath.Abs("../../..")
	check(t, err)
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(root, name))
		check(t, err)
		return string(content)
	}
	const module = "github.com/portyard/portyard"
	dir := t.TempDir()
	for name, content := range map[string]string{
		"go.mod": strings.Replace(read("go.mod"), module, "example.com/outside", 1) +
			fmt.Sprintf("require %[1]s v0.0.0\nreplace %[1]s => %[2]q\n", module, root),
		"go.sum":          read("go.sum"),
		"example_test.go": read("coordinator/example_test.go"),
		"board_test.go": `package coordinator_test
			import ("context"; boardnode "` + module + `/board-node")
			func _() { boardnode.Probe(context.TODO(), boardnode.Config{HomeDir: "/"}, boardnode.Image{}.Spec()) }`,
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	test := exec.CommandContext(t.Context(), "go", "test", "-trimpath", "-vet=off", "-v")
	test.Dir, test.Env = dir, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if output, err := test.CombinedOutput(); err != nil || !strings.Contains(string(output), "PASS: ExampleConnect") {
		t.Errorf("go test in another module: %v\n%s", err, output)
	}
}
