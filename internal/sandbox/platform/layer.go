package platform

import (
	"embed"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

//go:embed debian alpine
var definitions embed.FS

// BuildScript is the file of a Layer that builds it.
const BuildScript = "build.sh"

// CounterpartFile is added to an amd64 toolchain layer when it is built. It has a line "name version"
// for each package of the riscv64 image with the same toolchains.
const CounterpartFile = "riscv64"

// EmulateLibrary is the path of debian/amd64/base/emulate.c, compiled, in amd64 images.
const EmulateLibrary = "/usr/lib/portyard/emulate.so"

// Layer is one step in the making of an image. The first is a root: Pull, or Archive, or else
// BuildScript runs on the host and writes a tar to the path in its argument. Each later one runs
// BuildScript in a container of the image so far.
type Layer struct {
	Name  string
	Files map[string][]byte
	// Env holds NAME=value settings for BuildScript.
	Env     []string
	Pull    string
	Archive string
	// Needs is a program that the host must have.
	Needs string
	// Optional marks a layer that is no part of the base image.
	Optional bool
	// Remedy says what to do when the layer cannot be built.
	Remedy string
}

// Layers returns the steps that make the image with the given toolchains.
func (p *Profile) Layers(sources Sources, names []protocol.Toolchain, accelerate bool) ([]Layer, error) {
	accelerate = accelerate && p.Accelerates
	layers, err := p.base(sources, accelerate)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if err := CheckToolchain(name); err != nil {
			return nil, err
		}
		toolchain := toolchains[name][p.Name]
		layer := scripted(string(name), toolchain.folder, accelerateSetting(accelerate), packagesSetting(toolchain.packages))
		layer.Files["toolchain.sh"] = []byte(script(path.Join(string(p.Name), "toolchain.sh")))
		if p.Arch == AMD64 {
			layer.extend("toolchain.sh", path.Join(string(p.Name), AMD64, "toolchain.sh"))
			layer.extend(BuildScript, path.Join(string(p.Name), AMD64, string(name)+".sh"))
		}
		layer.Optional = true
		layers = append(layers, layer)
	}
	return layers, nil
}

// extend appends a script, if there is one, to a file of the layer.
func (l Layer) extend(file, script string) {
	more, _ := definitions.ReadFile(script)
	l.Files[file] = append(l.Files[file], more...)
}

// PlainLayer returns the step that takes the host-speed layer out of an image again.
func (p *Profile) PlainLayer() Layer {
	layer := scripted("plain", path.Join(string(p.Name), "plain"))
	layer.Optional = true
	return layer
}

// scripted returns a layer with the files of folder.
func scripted(name, folder string, env ...string) Layer {
	layer := Layer{Name: name, Files: map[string][]byte{}, Env: env}
	entries, _ := fs.ReadDir(definitions, folder) // embedded, and checked by tests
	for _, entry := range entries {
		layer.Files[entry.Name()] = []byte(script(path.Join(folder, entry.Name())))
	}
	return layer
}

func script(name string) string {
	content, err := definitions.ReadFile(name)
	if err != nil {
		panic(err) // the files are compiled in
	}
	return string(content)
}

func accelerateSetting(accelerate bool) string {
	if accelerate {
		return "ACCELERATE=yes"
	}
	return "ACCELERATE="
}

func packagesSetting(packages []string) string { return "PACKAGES=" + strings.Join(packages, " ") }
