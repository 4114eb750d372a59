package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/internal/port/scout"
	"github.com/portyard/portyard/protocol"
)

var (
	libraryAffix = regexp.MustCompile(`^lib|\.h(?:pp)?$|-config$|-dev(?:el)?$`)
	versionAffix = regexp.MustCompile(`(?:[-_.]?\d+[a-z]?)+$`)
	// otherNames maps the names under which builds seek a library to one of them.
	otherNames = map[string]string{
		"zlib": "z", "bzip": "bz", "bzlib": "bz", "xz": "lzma", "jpeglib": "jpeg", "jpg": "jpeg", "jpeg62-turbo": "jpeg", "jpeg-turbo": "jpeg",
		"tiffio": "tiff", "gif_lib": "gif", "ungif": "gif",
		"openssl": "ssl", "crypto": "ssl", "alsa": "asound", "asoundlib": "asound", "ncurses": "curses", "ncursesw": "curses", "capability": "cap",
	}
)

// libraryKey is the same for zlib.h, ZLIB, -lz and zlib1g-dev.
func libraryKey(name string) string {
	key := libraryAffix.ReplaceAllString(strings.ToLower(path.Base(name)), "")
	if key != "lz4" {
		key = versionAffix.ReplaceAllString(key, "")
	}
	if other, ok := otherNames[key]; ok {
		return other
	}
	return key
}

// families are libraries of which a build takes the first that it finds.
var families = [][]string{
	{"ssl", "gnutls", "mbedtls", "wolfssl", "nss", "tls"},
	{"curses", "termcap", "tinfo", "terminfo", "termlib", "slang", "pdcurses"},
	{"readline", "edit", "editline"},
	{"curl", "curl4-openssl", "curl4-gnutls"},
	{"jack", "jack-jackd"},
}

func familyOf(name string) string {
	key := libraryKey(name)
	for _, family := range families {
		if slices.Contains(family, key) {
			return family[0]
		}
	}
	return key
}

// essentials are the libraries for file formats, compression, encryption, sound and the terminal.
// A program that can use one is of little use without it.
var essentials = strings.Fields(`png jpeg tiff gif webp xpm freetype  z bz lzma zstd lz4  ssl gnutls  expat xml
	asound sndfile flac ogg vorbis vorbisfile opusfile mad mpg  curses pcap`)

func isEssential(name string) bool { return slices.Contains(essentials, libraryKey(name)) }

var (
	// routineLibrary is sought on every system, and needed only on others, or is part of every image.
	routineLibrary = regexp.MustCompile(`(?i)^(?:lib)?(?:c|m|mx?|dl|dld|svld|rt|p?threads?|c_r|util|socket|nsl|resolv|bind|inet6?|net(?:work)|xnet|gen|sun|` +
		`ucb|bsd(?:-\w+|compat)?|compat|posix\d?|cposix|ipc|ice|dnet(?:_stub)?|dir|x|seq|intl|iconv|gettext|crypt|sec(?:urity)?|shadow|kvm|kstat|perfstat|` +
		`execinfo|backtrace|atomic|argp|fts|obstack|gnugetopt|iberty|l|fl|y|ssp|gcc\w*|stdc\+\+\w*|c\+\+\w*|gomp|openmp|pkg-?config|git|` +
		`ws2_32|wsock32|win\w+|gdi32|mingw\w*|appleframeworks)$`)
	// needless matches checkers, test frameworks, documentation tools, compilers and the bindings of other languages.
	needless = regexp.MustCompile(`(?i)efence|electric-fence|dmalloc|duma|mpatrol|valgrind|tcmalloc|jemalloc|perftools|profiler|[atml]san|gcov|lcov|` +
		`^(?:lib)?(?:check|cunit|cppunit|cmocka|gtest|gmock|criterion|benchmark)\d?(?:-dev)?$|doxygen|sphinx|latex|gtk-doc|` +
		`^(?:lib)?(?:python|perl|ruby|php|guile|tcl|tk|java|jni|clang|llvm|mpi|openmpi|cuda)|^(?:dpkg|autotools|libc6.*|linux-libc|libboost-all|selinux-policy)-dev$`)
)

// isRoutine reports whether a dependency is not worth a look-up before the build has asked for it.
func isRoutine(d protocol.Dependency) bool {
	switch d.Kind {
	case buildsys.KindMacro:
		return true
	case buildsys.KindProgram:
		return !slices.Contains(scout.Generators, d.Name) && !configProgram.MatchString(d.Name) || d.Optional && d.Name == "gawk"
	case buildsys.KindHeader:
		return standardHeader.MatchString(d.Name)
	default:
		return routineLibrary.MatchString(d.Name) || needless.MatchString(d.Name)
	}
}

// configProgram prints a library's flags, as libraries did before pkg-config.
var configProgram = regexp.MustCompile(`^(?:[^p]|p[^k])[\w.+-]*[-_]config$`)
