package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
)

// posixHeaders has those that others include first, so that a name is found in its own.
const posixHeaders = `stddef.h stdint.h stdarg.h stdbool.h limits.h float.h errno.h sys/types.h stdio.h string.h stdlib.h ctype.h time.h math.h
inttypes.h locale.h wchar.h setjmp.h signal.h fcntl.h unistd.h dirent.h pwd.h grp.h termios.h poll.h syslog.h paths.h sysexits.h getopt.h
sched.h pthread.h semaphore.h dlfcn.h glob.h regex.h fnmatch.h langinfo.h utime.h utmp.h mntent.h sys/time.h sys/times.h sys/stat.h
sys/file.h sys/resource.h sys/wait.h sys/mman.h sys/uio.h sys/ioctl.h sys/param.h sys/utsname.h sys/statvfs.h sys/ipc.h sys/shm.h
sys/sem.h sys/msg.h sys/socket.h sys/un.h netinet/in.h netinet/tcp.h netdb.h net/if.h sys/prctl.h sys/sysinfo.h sys/xattr.h
sys/sysmacros.h arpa/inet.h resolv.h net/ethernet.h netinet/ip.h netinet/udp.h netinet/ip_icmp.h assert.h`

// systemNamesScript prints the first of its arguments that has each of $names. A macro may also be in one of $folders.
const systemNamesScript = `has() {
  { printf '#include <%s>\n' "$@"
    case $name in
      struct:*) echo "int probe = sizeof(struct ${name#*:});" ;;
      macro:*) printf '#ifndef %s\n#error\n#endif\n' "${name#*:}" ;;
      *) printf '#ifndef %s\n__typeof__(%s) *probe;\n#endif\n' "$name" "$name" ;;
    esac
  } | cc -w -fsyntax-only -xc - 2>/dev/null
}
for name in $names; do
  if ! has "$@"; then
    case $name in macro:*)
      (cd /usr/include && grep -rlE "^\s*#\s*define\s+${name#*:}\(" $folders </dev/null | sed "s/^/FOUND $name /;q") 2>/dev/null
    esac
    continue
  fi
  for header; do
    if has "$header"; then echo "FOUND $name $header"; break; fi
  done
done`

var (
	unknownSystemName = anyOf(`error: '(\w+)' (?:undeclared|was not declared in this scope|has not been declared|does not name a type)`, `error: unknown type name '(\w+)'`)
	unknownStruct     = regexp.MustCompile(`error: .*(?:undefined|incomplete) type '(?:const )?struct (\w+)'`)
	unsizedVariable   = regexp.MustCompile(`error: (?:storage size of|field) '\w+' (?:isn't known|has incomplete type)`)
	structName        = regexp.MustCompile(`\bstruct\s+(\w+)`)
	libraryFolder     = regexp.MustCompile(`(?m)^\s*#\s*include\s*<(\w+)/`)
	foundName         = regexp.MustCompile(`(?m)^FOUND (\S+) ([\w/]+\.h)$`)
)

// systemNames asks the system which header has a constant, a type or a macro that the code uses without it.
func systemNames(b *failedBuild) []*draft {
	uses := map[string][]site{}
	var names []string
	for _, s := range b.sites(anyOf(unknownSystemName.String(), unknownStruct.String(), unsizedVariable.String())) {
		// A name that the project defines is not the C library's.
		if name := b.unknownNameAt(s); name != "" && len(names) < 8 && !b.definesMacro(name) {
			names, uses[name] = addNew(names, name), append(uses[name], s)
		}
	}
	// A macro that is called without its header shows only in the link.
	for _, symbol := range first(captures(undefinedSymbol, b.errors), 4) {
		if name := "macro:" + symbol; !strings.Contains(symbol, ":") && !b.definesMacro(symbol) && len(b.findCode(definitionOf(symbol))) == 0 {
			names, uses[name] = append(names, name), b.findCode(regexp.MustCompile(`\b`+symbol+`\s*\(`))
		}
	}
	if len(names) == 0 {
		return nil
	}
	folders := []string{"sys"}
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "macro:") }) {
		for _, file := range b.grep(tree.IsC, "include") {
			folders = addNew(folders, captures(libraryFolder, b.tree.Read(file))...)
		}
	}
	scratch, _ := b.try(b.Recipe, "names='"+strings.Join(names, " ")+"' folders='"+strings.Join(first(folders, 50), " ")+"'\nset -- "+strings.Join(strings.Fields(posixHeaders), " ")+"\n"+systemNamesScript)
	d := b.draft("").because("The code relied on another header to include it.").guess()
	var headers []string
	for _, found := range foundName.FindAllStringSubmatch(scratch.Output, -1) {
		headers = addNew(headers, found[2])
		for _, s := range uses[found[1]] {
			d.include(s.file, found[2], s.line)
		}
	}
	d.Summary = includeTitle + strings.Join(headers, ", ")
	return d.only()
}

var capitalType = regexp.MustCompile(`error: (?:unknown type name )?'(SOCKLEN_T|S?SIZE_T|OFF_T|PID_T|MODE_T|TIME_T|[UG]ID_T|U?INT(?:8|16|32|64|PTR)_T)'`)

// typeMacros is for code that lets its build choose a type which POSIX has since named.
func typeMacros(b *failedBuild) []*draft {
	var flags []string
	for _, name := range captures(capitalType, b.errors) {
		flags = append(flags, "-D"+name+"="+strings.ToLower(name))
	}
	return b.draft("Build with %s", strings.Join(flags, " ")).flags(flags...).guess().only()
}

// unknownNameAt returns the name that an error misses, as systemNamesScript takes it.
func (b *failedBuild) unknownNameAt(s site) string {
	if names := captures(unknownSystemName, s.message); len(names) > 0 {
		return names[0]
	}
	structs := captures(unknownStruct, s.message)
	if len(structs) == 0 {
		structs = captures(structName, b.lineOf(s))
	}
	if len(structs) == 0 {
		return ""
	}
	return "struct:" + structs[0]
}

func (b *failedBuild) definesMacro(name string) bool {
	definition := regexp.MustCompile(`(?m)^\s*#\s*define\s+` + name + `\b`)
	return slices.ContainsFunc(b.grep(tree.IsC, name), func(file string) bool { return definition.MatchString(b.tree.Read(file)) })
}
