package buildsys

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/protocol"
)

// Node builds a Node.js addon with the distribution's node-gyp and headers.
var Node = &System{
	Name:     "node",
	Language: LanguageC,
	Sources:  cSources,
	Files:    []string{"*.gyp", "*.gypi", "package.json"},
	Detect:   func(f Folder) bool { return f.Has("binding.gyp") },
	Yields: func(f Folder) bool {
		return f.Dir != "." || hasOwnBuild(f) && !strings.HasPrefix(strings.ToLower(f.Project), "node-")
	},
	Plan:        nodePlan,
	Tests:       nodeTests,
	Import:      nodeImport,
	Scaffolding: func(name string) bool { return strings.Contains(name, "/build/Release/obj.target/") },
}

const addonDir = "build/Release"

// nodePackage is a package.json.
type nodePackage struct {
	Name, Main, Type string
	Dependencies     map[string]string
	Scripts          struct{ Test string }
}

func readNodePackage(f Folder) (p nodePackage) {
	_ = json.Unmarshal([]byte(strings.TrimPrefix(f.Read("package.json"), "\ufeff")), &p) // an addon builds without one
	return p
}

var (
	npmName = regexp.MustCompile(`^(?:@\w[\w.-]*/)?\w[\w.-]*$`)
	// nodeHelpers are Debian's packages of the modules with which addons are compiled and found.
	nodeHelpers = map[string]string{"nan": "node-nan", "node-addon-api": "node-addon-api", "bindings": "node-bindings"}
	// nodeTest matches a test script whose runner the distribution has.
	nodeTest = regexp.MustCompile(`^(?:\./)?(?:node_modules/\.bin/)?((node|mocha|tape)(?: [\w ./*=,-]*)?)$`)
)

// nodeInstall stages the package with its addons, and without what they are made from.
const nodeInstall = `mkdir -p "$to/` + addonDir + `"
tar -cf build/package.tar --exclude='./.*' --exclude=./build --exclude=./deps --exclude=./prebuilds --exclude=./test --exclude=./tests \
  --exclude='*.[ch]' --exclude='*.cc' --exclude='*.[ch]pp' .
tar -xf build/package.tar -C "$to"
cp ` + addonDir + `/*.node "$to/` + addonDir + `"`

func nodePlan(f Folder) []protocol.Recipe {
	p := readNodePackage(f)
	packages := []string{"nodejs", "libnode-dev", "node-gyp"}
	for _, name := range slices.Sorted(maps.Keys(nodeHelpers)) {
		if p.Dependencies[name] != "" || strings.Contains(f.Read("binding.gyp"), "'"+name+"'") {
			packages = append(packages, nodeHelpers[name])
		}
	}
	if test := nodeTest.FindStringSubmatch(p.Scripts.Test); test != nil && test[2] != "node" {
		packages = append(packages, map[string]string{"mocha": "mocha", "tape": "node-tape"}[test[2]])
	}
	if !npmName.MatchString(p.Name) {
		p.Name = f.Project
	}
	return []protocol.Recipe{{Packages: packages, Steps: []protocol.Step{
		step(protocol.PhaseConfigure, "node-gyp configure"),
		// This is all that `node-gyp build` does.
		step(protocol.PhaseBuild, `make -C build BUILDTYPE=Release -j "$JOBS"`),
		step(protocol.PhaseInstall, `to="$STAGE"/usr/lib/nodejs/`+shellword.Quote(p.Name)+"\n"+nodeInstall),
	}}}
}

// nodeImport requires each addon, and the package itself unless it needs modules that only npm has.
func nodeImport(f Folder) string {
	var calls []string
	for _, entry := range f.Tree.Entries(path.Join(f.Dir, addonDir)) {
		if path.Ext(entry.Name()) == ".node" && len(calls) < maxImports {
			calls = append(calls, "require("+strconv.QuoteToASCII("./"+addonDir+"/"+entry.Name())+")")
		}
	}
	if len(calls) == 0 {
		return ""
	}
	p := readNodePackage(f)
	maps.DeleteFunc(p.Dependencies, func(name, _ string) bool { return nodeHelpers[name] != "" })
	if main := cmp.Or(p.Main, "index.js"); len(p.Dependencies) == 0 && p.Type != "module" && f.Has(main, main+".js") {
		calls = append(calls, `require("./")`)
	}
	// An addon may start a thread that would keep Node running.
	return "node -e " + shellword.Quote(strings.Join(calls, "; ")+"; process.exit()")
}

func nodeTests(f Folder) *TestSuite {
	test := nodeTest.FindStringSubmatch(readNodePackage(f).Scripts.Test)
	if test == nil || test[1] == "node" {
		return nil
	}
	if test[2] == "mocha" && !strings.Contains(test[1], " -R") && !strings.Contains(test[1], "--reporter") {
		test[1] += " --reporter tap"
	}
	return &TestSuite{Framework: "node", Command: test[1]}
}
