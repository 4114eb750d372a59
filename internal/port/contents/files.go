package contents

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/ship"
	"github.com/portyard/portyard/internal/ship/naming"
	"github.com/portyard/portyard/protocol"
)

const (
	maxFiles = 200_000
	prefix   = "usr/local"
)

var (
	stageInBox = path.Join(sandbox.Workspace, recipe.StageDir)
	// systemPath is where a package may put files, and mergedPath the folders that are links into /usr.
	systemPath = regexp.MustCompile(`^(?:usr|etc|opt|var|srv)/`)
	mergedPath = regexp.MustCompile(`^(?:s?bin|lib|lib64)/`)
	// leftover matches indexes that every install rewrites, and files that name the build's own folders.
	leftover = regexp.MustCompile(`/info/dir$|/perllocal\.pod$|/\.packlist$|/\.crates2?\.(?:toml|json)$|\.la$|\.whl$|/mimeinfo\.cache$`)
	devFile  = regexp.MustCompile(`/include/|/(?:lib|lib64|share)/(?:[^/]+/)?(?:pkgconfig|cmake|aclocal)/|/man/man3/|\.a$`)
	cLibrary = regexp.MustCompile(`^lib.+\.(?:a|so(?:\.\d+)*)$`)
)

// place returns where a staged path goes in a package, or nothing if it is not shipped.
func place(name string) string {
	// An install that was given the stage as both prefix and DESTDIR has it twice.
	name = strings.TrimPrefix(name, stageInBox[1:]+"/")
	if mergedPath.MatchString(name) || strings.HasPrefix(name, "include/") || strings.HasPrefix(name, "share/") {
		name = path.Join(prefix, name)
	}
	if !systemPath.MatchString(name) || leftover.MatchString(name) {
		return ""
	}
	return name
}

func (s *survey) listStage(ctx context.Context) error {
	stage := s.root(protocol.OutputsStage)
	if stage.Dir == "" {
		return nil
	}
	placed := map[string]bool{}
	return stage.Walk(ctx, func(name string, info fs.FileInfo) error {
		file := protocol.ShippedFile{Path: place(name)}
		switch {
		case info.IsDir() || file.Path == "" || placed[file.Path]:
			return nil
		case len(s.inventory.Files) == maxFiles:
			s.refuse("it installs more than %d files", maxFiles)
			return fs.SkipAll
		case !ship.IsShippable(file.Path):
			s.refuse("it installs %.200q, a name that no package can hold: have its install step leave that out", name)
			return nil
		case info.Mode().IsRegular():
			file.From, file.Executable = path.Join(stage.Prefix, name), info.Mode()&0o100 != 0
		default:
			target, err := os.Readlink(filepath.Join(stage.Dir, name))
			if err != nil {
				return err
			}
			if file.Link = target; strings.HasPrefix(target, stageInBox+"/") {
				file.Link = "/" + place(strings.TrimPrefix(target, stageInBox+"/"))
			}
			if file.Link == "/" || strings.HasPrefix(file.Link, sandbox.Workspace+"/") {
				s.refuse("it installs %s as a link to %.200s, which only the sandbox has: have its install step copy the file", name, target)
			}
		}
		placed[file.Path], s.inventory.Files = true, append(s.inventory.Files, file)
		return nil
	})
}

// pickOutputs takes the main programs and libraries of a build that staged none.
func (s *survey) pickOutputs(context.Context) error {
	staged := len(s.inventory.Files)
	var elsewhere, inTree []protocol.Artifact
	for _, artifact := range s.Result.Verification.RISCV64 {
		switch folder, name, _ := strings.Cut(artifact.Path, "/"); {
		case folder == protocol.OutputsStage && place(name) != "":
			return nil
		case artifact.Role != "primary" || buildsys.IsScaffolding(artifact.Path):
		case folder == protocol.OutputsSystem && strings.HasPrefix(name, "usr/"):
			elsewhere = append(elsewhere, artifact)
		default:
			inTree = append(inTree, artifact)
		}
	}
	// An install that staged headers, and built only its tests, is whole.
	if staged > 0 && len(elsewhere) == 0 && slices.ContainsFunc(s.inventory.Files, func(f protocol.ShippedFile) bool { return isHeader(f.Path) }) {
		return nil
	}
	// What an install wrote past the stage says best what the project means to ship.
	if slices.ContainsFunc(elsewhere, func(a protocol.Artifact) bool { return a.Type == "binary" }) {
		inTree = slices.DeleteFunc(inTree, func(built protocol.Artifact) bool {
			return !slices.ContainsFunc(elsewhere, func(a protocol.Artifact) bool { return path.Base(a.Path) == path.Base(built.Path) })
		})
	}
	slices.SortStableFunc(inTree, func(a, b protocol.Artifact) int { return strings.Count(a.Path, "/") - strings.Count(b.Path, "/") })
	for _, artifact := range slices.Concat(elsewhere, inTree) {
		s.pick(artifact)
	}
	s.contents.Picked = len(s.inventory.Files) > staged
	return nil
}

func (s *survey) pick(artifact protocol.Artifact) {
	name := path.Base(artifact.Path)
	if artifact.Type == "binary" {
		s.addPicked(protocol.ShippedFile{Path: path.Join(prefix, "bin", name), From: artifact.Path, Executable: true})
		return
	}
	if !cLibrary.MatchString(name) || buildsys.Of(*s.Result.Recipe).Language == buildsys.LanguageGo {
		return
	}
	s.addPicked(protocol.ShippedFile{Path: path.Join(prefix, "lib", name), From: artifact.Path})
	if file, err := s.open(artifact.Path); err == nil {
		if soname, _ := dynamicSection(file); cLibrary.MatchString(soname) && path.Base(soname) == soname {
			linked, _, _ := strings.Cut(soname, ".so")
			s.addPicked(protocol.ShippedFile{Path: path.Join(prefix, "lib", soname), Link: name})
			s.addPicked(protocol.ShippedFile{Path: path.Join(prefix, "lib", linked+".so"), Link: name})
		}
		_ = file.Close() // it was only read
	}
	if folder, inTree := strings.CutPrefix(path.Dir(artifact.Path)+"/", protocol.OutputsTree+"/"); inTree {
		s.pickHeaders(path.Clean(folder), name)
	}
}

// pickHeaders takes the include folder. Without one, the headers beside a library go in a folder of the
// package's name, where they hide none of the system's, and the library's namesake goes at the top too.
func (s *survey) pickHeaders(folder, library string) {
	source, include := s.tree(), path.Join(s.Result.Recipe.Dir, "include")
	add := func(to, name string) {
		s.addPicked(protocol.ShippedFile{Path: path.Join(prefix, "include", to), From: path.Join(protocol.OutputsTree, name)})
	}
	if slices.ContainsFunc(source.Entries(path.Dir(include)), func(e fs.DirEntry) bool { return e.Name() == "include" && e.IsDir() }) {
		source.Walk(include, func(name string, entry fs.DirEntry) error {
			if entry.Type().IsRegular() && isHeader(name) {
				add(strings.TrimPrefix(name, include+"/"), name)
			}
			return nil
		})
		return
	}
	stem, _, _ := strings.Cut(library, ".")
	for _, entry := range source.Entries(folder) {
		if name := entry.Name(); entry.Type().IsRegular() && isHeader(name) {
			own := path.Join(naming.Package(s.Package.Name), name)
			add(own, path.Join(folder, name))
			if base := strings.TrimSuffix(name, path.Ext(name)); base == stem || "lib"+base == stem {
				add(name, path.Join(folder, name))
			}
		}
	}
}

func (s *survey) addPicked(file protocol.ShippedFile) {
	if ship.IsShippable(file.Path) && !slices.ContainsFunc(s.inventory.Files, func(f protocol.ShippedFile) bool { return f.Path == file.Path }) {
		s.inventory.Files = append(s.inventory.Files, file)
	}
}

func isHeader(name string) bool { return tree.Matches(name, "*.h", "*.hh", "*.hpp", "*.hxx", "*.inl") }
