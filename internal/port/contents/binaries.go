package contents

import (
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/protocol"
)

// moduleNames match the compiled modules that an interpreter loads, by the interpreter's package.
var moduleNames = map[string]*regexp.Regexp{
	"python3": regexp.MustCompile(`\.(?:cpython-[\w-]+|abi3)\.so$`),
	"nodejs":  regexp.MustCompile(`/(?:nodejs|node_modules)/.+\.node$`),
}

func interpretersOf(files []protocol.ShippedFile) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(moduleNames)) {
		if slices.ContainsFunc(files, func(file protocol.ShippedFile) bool { return moduleNames[name].MatchString(file.Path) }) {
			names = append(names, name)
		}
	}
	return names
}

// readFiles digests the files, reads what their binaries need, and sets the development files apart.
func (s *survey) readFiles(ctx context.Context) error {
	files, digest := s.inventory.Files, sha256.New()
	slices.SortFunc(files, func(a, b protocol.ShippedFile) int { return strings.Compare(a.Path, b.Path) })
	for _, file := range files {
		fmt.Fprintf(digest, "%q %q %t\n", file.Path, file.Link, file.Executable)
		if file.Link == "" {
			if err := s.readFile(ctx, file, digest); err != nil {
				return err
			}
		}
	}
	for _, wheel := range s.inventory.Wheels {
		fmt.Fprintf(digest, "%q\n", path.Base(wheel))
		if err := s.readFile(ctx, protocol.ShippedFile{From: wheel}, digest); err != nil {
			return err
		}
	}
	s.contents.Digest = fmt.Sprintf("%x", digest.Sum(nil))
	s.contents.Libraries = slices.Compact(slices.Sorted(slices.Values(s.contents.Libraries)))
	s.contents.Interpreters = interpretersOf(files)
	own := map[string]bool{}
	for i, file := range files {
		name := path.Base(file.Path)
		own[name] = true
		linkerName := file.Link != "" && path.Ext(name) == ".so" && cLibrary.MatchString(name) && !slices.Contains(s.contents.Libraries, name)
		files[i].Dev = linkerName || devFile.MatchString(file.Path)
	}
	s.needed = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(s.needed))), func(soname string) bool { return own[soname] })
	return nil
}

func (s *survey) readFile(ctx context.Context, shipped protocol.ShippedFile, digest io.Writer) error {
	file, err := s.open(shipped.From)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := io.Copy(digest, fileutil.Cancellable(ctx, file))
	if err != nil {
		return err
	}
	fmt.Fprintln(digest, size)
	soname, needed := dynamicSection(file)
	s.needed = append(s.needed, needed...)
	if name := path.Base(shipped.Path); soname != "" {
		s.contents.Libraries = append(s.contents.Libraries, soname)
	} else if cLibrary.MatchString(name) && path.Ext(name) != ".a" {
		s.contents.Libraries = append(s.contents.Libraries, name)
	}
	if shipped.Executable {
		s.addGoModules(file)
	}
	return nil
}

// dynamicSection returns nothing for a file that is no dynamic binary.
func dynamicSection(file io.ReaderAt) (soname string, needed []string) {
	binary, err := elf.NewFile(file)
	if err != nil {
		return "", nil
	}
	if names, _ := binary.DynString(elf.DT_SONAME); len(names) > 0 {
		soname = names[0]
	}
	needed, _ = binary.ImportedLibraries()
	return soname, needed
}

func (s *survey) addGoModules(program io.ReaderAt) {
	info, err := buildinfo.Read(program)
	if err != nil {
		return
	}
	s.addComponent(protocol.Component{Kind: protocol.ComponentGo, Name: goLibrary, Version: info.GoVersion})
	for _, module := range info.Deps {
		if module.Replace != nil && !modfile.IsDirectoryPath(module.Replace.Path) {
			module = module.Replace
		}
		s.addComponent(protocol.Component{Kind: protocol.ComponentGo, Name: module.Path, Version: module.Version})
	}
}
