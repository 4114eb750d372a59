package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/tree"
	"github.com/portyard/portyard/protocol"
)

// headerOf names the header of what the compiler has no hint for.
var headerOf = func() map[string]string {
	table := map[string]string{}
	for header, names := range map[string]string{
		"unistd.h":        "read write close unlink getpid getppid getuid geteuid getgid fork sleep usleep isatty access chdir getcwd getopt optarg optind lseek dup dup2 pipe alarm execv execvp execl gethostname ftruncate sysconf rmdir readlink ssize_t",
		"sys/sysmacros.h": "major minor makedev",
		"sys/ioctl.h":     "ioctl",
		"sys/time.h":      "gettimeofday",
		"sys/wait.h":      "wait waitpid",
		"sys/stat.h":      "mkdir umask chmod stat fstat",
		"sys/uio.h":       "readv writev",
		"linux/sockios.h": "SIOCGSTAMP",
		"fcntl.h":         "open fcntl",
		"arpa/inet.h":     "inet_addr inet_ntoa inet_aton inet_ntop inet_pton htons htonl ntohs ntohl",
		"time.h":          "time ctime localtime clock nanosleep strftime",
		"ctype.h":         "isdigit isalpha isspace isalnum isupper islower isprint toupper tolower",
		"stdlib.h":        "exit atoi atol atof malloc calloc realloc free getenv qsort rand srand system abs strtol strtoul mkstemp EXIT_FAILURE EXIT_SUCCESS",
		"string.h":        "strlen strcmp strncmp strcpy strncpy strcat strchr strrchr strstr strdup strerror strtok memcpy memset memcmp memmove",
		"strings.h":       "strcasecmp strncasecmp bzero bcopy",
		"libgen.h":        "basename dirname",
		"limits.h":        "PATH_MAX INT_MAX UINT_MAX CHAR_BIT",
		"stdint.h":        "uint8_t uint16_t uint32_t uint64_t int8_t int16_t int32_t int64_t uintptr_t intptr_t",
		"sys/types.h":     "u_int u_char u_long u_short u_int8_t u_int16_t u_int32_t",
		"limits":          "numeric_limits",
		"algorithm":       "sort find find_if min_element max_element transform reverse copy_n fill remove_if for_each count_if all_of any_of lower_bound unique",
		"memory":          "unique_ptr shared_ptr make_shared make_unique",
		"functional":      "function bind",
		"stdexcept":       "runtime_error logic_error invalid_argument out_of_range",
		"numeric":         "accumulate iota",
		"utility":         "exchange",
	} {
		for name := range strings.FieldsSeq(names) {
			table[name] = header
		}
	}
	return table
}()

var (
	undeclared = anyOf(`implicit declaration of function '(\w+)'`, `'(?:std)?(?:::)?(\w+)' (?:was not declared|has not been declared|undeclared|does not name a|is not a member of 'std'|in namespace 'std')`,
		`unknown type name '(\w+)'`)
	includeHint = anyOf(`^(\S+?):\d+:\d+: note: (?:include '<([\w./]+)>' or provide|'[\w:]+' is defined in header '<([\w./]+)>')`)
	includeLine = regexp.MustCompile(`^\s*#\s*include\b`)
)

const includeTitle = "Include "

func missingInclude(b *broken) []*draft {
	type lack struct {
		site
		header string
	}
	var lacks []lack
	var headers []string
	sites := b.sites(undeclared)
	for _, s := range sites {
		if header := headerOf[captures(undeclared, s.message)[0]]; header != "" && (path.Ext(header) != "" || strings.Contains(s.message, "std")) {
			lacks = append(lacks, lack{s, header})
		}
	}
	for _, hint := range includeHint.FindAllStringSubmatch(b.Output, 200) {
		file := b.locate(hint[1])
		if at := slices.IndexFunc(sites, func(s site) bool { return s.file == file }); at >= 0 {
			lacks = append(lacks, lack{sites[at], hint[2] + hint[3]})
		}
	}
	for _, l := range lacks {
		headers = addNew(headers, l.header)
	}
	// Each build shows only its first few files, so a widespread lack is met for all at once.
	if b.patched(includeTitle) >= 2 {
		d := b.draft("Give every C++ file %s", strings.Join(headers, ", "))
		for _, l := range lacks {
			if path.Ext(l.file) != ".c" && !strings.Contains(l.message, "implicit") {
				d.cxxFlags("-include" + l.header)
			}
		}
		if d.changed() || b.says(strictC) {
			return d.only()
		}
	}
	d := b.draft(includeTitle+"%s", strings.Join(headers, ", ")).because("The code relied on another header to include it, or on an implicit declaration.")
	for _, l := range lacks {
		d.include(l.file, l.header, l.line)
	}
	return d.only()
}

// include adds a header after the last unconditional #include above a line, or in the whole file for line 0.
func (d *draft) include(file, header string, line int) {
	source := parseC(d.read(file))
	directive := "#include <" + header + ">\n"
	at := 0
	for i, text := range source.lines {
		if line > 0 && i >= line-1 {
			break
		}
		guarded := slices.ContainsFunc(source.chains, func(chain []branch) bool {
			return slices.ContainsFunc(chain, func(b branch) bool { return b.holds(i+1) && !b.holds(line) })
		})
		if guarded || !includeLine.MatchString(text) || strings.Count(text, "/*") > strings.Count(text, "*/") {
			continue
		}
		if strings.Contains(text, "<"+header+">") {
			return
		}
		// An #include far below the others is more likely a table than a header.
		if at == 0 || i < at+30 {
			at = i + 1
		}
	}
	if len(source.lines) > 1 && source.lines[0] != directive {
		d.write(file, strings.Join(slices.Insert(source.lines, at, directive), ""))
	}
}

var preStandard = strings.Fields("iostream iomanip fstream istream ostream strstream streambuf vector list map set deque new")

// preStandardHeaders supplies the headers of C++ before its standard, such as iostream.h.
func preStandardHeaders(b *broken) []*draft {
	evidence := b.errors
	if b.Failure.Phase == protocol.PhaseConfigure {
		evidence = b.Log[max(len(b.Log)-20_000, 0):]
	}
	isOld := func(header string) bool {
		return slices.Contains(preStandard, strings.TrimSuffix(header, ".h")) && !b.ships(header)
	}
	if !slices.ContainsFunc(captures(missingHeader, evidence), isOld) {
		return nil
	}
	d := b.draft("Supply the headers of pre-standard C++").because("Compilers have dropped iostream.h and its kin.").cxxFlags("-idirafter$SRC/" + shimFolder).guess()
	for _, name := range preStandard {
		if header := name + ".h"; isOld(header) && (strings.Contains(evidence, " "+header) || len(b.grep(tree.IsC, "<"+header+">")) > 0) {
			d.write(path.Join(shimFolder, header), "#include <"+name+">\nusing namespace std;\n")
		}
	}
	return d.only()
}
