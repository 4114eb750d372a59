package buildsys

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
)

// census describes the files of a tree, outside its side folders.
type census struct {
	// extensions counts files that are no tests or examples.
	extensions map[string]int
	names      map[string]bool
	// cFiles are the C and C++ sources among them.
	cFiles []string
	// most is the number of source files in the main language.
	most int
	// scripts counts files by their interpreted language.
	scripts map[string]int
	// compiled is set if any file, in a side folder too, is in a compiled language.
	compiled bool
}

var (
	scriptLanguages = map[string]string{
		".py": "Python", ".js": "JavaScript", ".mjs": "JavaScript", ".ts": "TypeScript", ".sh": "shell scripts", ".bash": "shell scripts",
		".pl": "Perl", ".pm": "Perl", ".rb": "Ruby", ".php": "PHP", ".lua": "Lua", ".tcl": "Tcl", ".java": "Java", ".el": "Emacs Lisp", ".R": "R",
	}
	interpreters = map[string]string{"python": ".py", "node": ".js", "sh": ".sh", "perl": ".pl", "ruby": ".rb"}
	shebang      = regexp.MustCompile(`^#!.*?(python|node|perl|ruby|sh\b)`)
	// otherCompiled are the extensions of compiled languages that no System lists.
	otherCompiled = strings.Fields(".pyx .c++ .m .mm .s .S .asm .f .F .f90 .F90 .zig .hs .ml .d .nim .pas .adb .swift .vala .xs .cr .cu .y")
	sideName      = regexp.MustCompile(`(?i)(?:^|[_.-])(tests?|testsuite|unittests?|examples?|demos?|bench(?:marks?)?|fuzz(?:er)?)[_.-]`)
)

// isSideName reports whether a file is named as a test or an example is, and not after its project.
func isSideName(name, project string) bool {
	match := sideName.FindStringSubmatch(name)
	return match != nil && (strings.HasSuffix(name, "_test.go") || !strings.Contains(strings.ToLower(project), strings.ToLower(match[1])))
}

func takeCensus(source *tree.Tree, project string) census {
	c := census{extensions: map[string]int{}, names: map[string]bool{}, scripts: map[string]int{}}
	source.Walk(".", func(name string, entry fs.DirEntry) error {
		if entry.IsDir() && name != "." && isSideFolder(entry.Name()) {
			return fs.SkipDir
		}
		if c.names[entry.Name()] = true; !entry.IsDir() && !isSideName(entry.Name(), project) {
			c.add(source, name)
		}
		return nil
	})
	for _, system := range All {
		c.most = max(c.most, c.sources(system))
	}
	c.compiled = c.most > 0 || slices.ContainsFunc(source.Files(), isCompiled)
	return c
}

func (c *census) add(source *tree.Tree, name string) {
	extension := path.Ext(name)
	c.extensions[extension]++
	if slices.Contains(cSources, extension) {
		c.cFiles = append(c.cFiles, name)
	}
	if extension == "" && strings.Count(name, "/") < 2 {
		head, _ := source.Head(name, 100)
		if match := shebang.FindStringSubmatch(head); match != nil {
			extension = interpreters[match[1]]
		}
	}
	if language := scriptLanguages[extension]; language != "" {
		c.scripts[language]++
	}
}

func isCompiled(name string) bool {
	extension := path.Ext(name)
	return slices.Contains(otherCompiled, extension) || slices.ContainsFunc(All, func(s *System) bool { return slices.Contains(s.Sources, extension) })
}

func (c census) sources(system *System) (count int) {
	for _, extension := range system.Sources {
		count += c.extensions[extension]
	}
	return count
}

// mainScriptLanguage names the interpreted language with the most files, or nothing.
func (c census) mainScriptLanguage() string {
	if len(c.scripts) == 0 {
		return ""
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(c.scripts)), func(a, b string) int { return cmp.Compare(c.scripts[a], c.scripts[b]) })
}

// isAllIn reports whether a folder holds all of the C and C++, and no other language has more files.
func (c census) isAllIn(dir string) bool {
	others := max(c.most, c.scripts[c.mainScriptLanguage()])
	for _, extension := range otherCompiled {
		others = max(others, c.extensions[extension])
	}
	return len(c.cFiles) >= others && !slices.ContainsFunc(c.cFiles, func(name string) bool { return path.Dir(name) != dir })
}

// hasCProgram reports whether a C or C++ file at the top of the tree, or in src, has a main function.
func (c census) hasCProgram(source *tree.Tree) bool {
	return slices.ContainsFunc(c.cFiles, func(name string) bool {
		return (path.Dir(name) == "." || path.Dir(name) == "src") && mainFunction.MatchString(source.Read(name))
	})
}

// hasOwnCProgram reports whether such a file is named after the project.
func (c census) hasOwnCProgram(source *tree.Tree, project string) bool {
	c.cFiles = slices.DeleteFunc(slices.Clone(c.cFiles), func(name string) bool { return strings.TrimSuffix(path.Base(name), path.Ext(name)) != project })
	return c.hasCProgram(source)
}
