package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

var (
	strictC = regexp.MustCompile(`error: .*\[-W(?:implicit-function-declaration|implicit-int|int-conversion|` +
		`incompatible-pointer-types|return-mismatch|declaration-missing-parameter-type)\]`)
	gnuFunction = regexp.MustCompile(`implicit declaration of function '(?:v?asprintf|strcasestr|strn?dup|memmem|memrchr|strchrnul|getline|strptime|` +
		`wcs?width|fileno|popen|usleep|pipe2|accept4|sched_\w+|pthread_\w+_np|[gs]etres[ug]id|ptsname|grantpt)'`)
)

// permissiveC restores what GCC accepted before version 14.
func permissiveC(b *failedBuild) []*draft {
	// A configure probe that the compiler refuses gives a wrong answer, and the error comes later.
	probes := b.Failure.Phase == protocol.PhaseConfigure && strictC.MatchString(LastProbe(b.Log)+b.Output)
	probes = probes || strings.Contains(b.errors, "in ISO C90") && strictC.MatchString(b.Log)
	if !b.hasError(strictC) && !probes || b.Failure.Cause == protocol.CauseIntrinsics {
		return nil
	}
	var drafts []*draft
	// An undeclared function that returns a pointer would compile, and crash.
	if b.hasError(gnuFunction) {
		drafts = append(drafts, b.draft("Ask the C library for its GNU functions").cFlags("-D_GNU_SOURCE=").guess())
	}
	if refusal := b.realBug(); refusal != nil {
		return append(drafts, refusal)
	}
	return append(drafts, b.draft("Accept the C that GCC 14 turned into errors").cFlags("-fpermissive"))
}

var commonSymbols = onError(regexp.MustCompile(`multiple definition of`), func(b *failedBuild) *draft {
	return b.draft("Merge tentative definitions, as GCC did before version 10").cFlags("-fcommon").guess()
})

var (
	linkSymbol    = regexp.MustCompile(`(?:undefined reference to|multiple definition of) .([\w:]+)`)
	redefinedName = regexp.MustCompile(`\.c:\d+:\d+: error: redefinition of '(\w+)'`)
)

func gnuInline(b *failedBuild) []*draft {
	for _, symbol := range first(append(captures(linkSymbol, b.errors), captures(redefinedName, b.errors)...), 5) {
		inline := regexp.MustCompile(`(?i)inline\w*\s[^;(){}]*\b` + symbol + `\s*\(`)
		if slices.ContainsFunc(b.grep(tree.IsC, symbol), func(name string) bool { return inline.MatchString(b.tree.Read(name)) }) {
			return b.draft("Give inline its GNU C89 meaning").cFlags("-fgnu89-inline").guess().only()
		}
	}
	return nil
}

// dialects pair what a compiler says with the flag under which it would not.
var dialects = []struct {
	flag    string
	cxx     bool
	symptom *regexp.Regexp
}{
	{"-std=gnu++14", true, anyOf(`ISO C\+\+1[7z] does not allow`,
		`reference to '(?:byte|data|size|clamp|gcd|lcm|sample|optional|any|apply|filesystem)' is ambiguous`, `must be invocable as const`,
		`'(?:auto_ptr|bind[12](?:st|nd)|random_shuffle|(?:unary|binary)_function|mem_fun|ptr_fun)'`,
		`forbidden in C\+\+17`, `different exception specifier`)},
	{"-std=gnu++20", true, anyOf(`only available (?:with|from) .*\+\+2[0a]`, `requires? .*C\+\+ ?20`)},
	{"-std=gnu++17", true, anyOf(`only available (?:with|from) .*\+\+1[147]`, `(?i)requires? .*C\+\+ ?(?:20)?1[147]`,
		`C\+\+ versions less than C\+\+1[47]`, `C\+\+1[147] or (?:later|newer|higher)`,
		`'(?:enable_if_t|string_view|make_unique|is_same_v|decay_t|remove_cv_t)' (?:in namespace|is not a member of) 'std'`)},
	{"-Wno-narrowing", true, anyOf(`\[-Wnarrowing\]`)},
	{"-fpermissive", true, anyOf(`\[-fpermissive\]`)},
	{"-std=gnu++98", true, anyOf(`unable to find string literal operator`, `'constexpr' needed for in-class`,
		`(?:cannot|could not) convert .*(?:stream|'bool' to '.*\*')`, `no match for 'operator[=!]=' .*stream`,
		`no matching function for call to 'make_pair<`,
		`reference to '(?:array|shared_ptr|hash|function|tuple|move|next|begin|end|ref|mutex|thread)' is ambiguous`,
		`ordered comparison of pointer with integer zero`)},
	{"-std=gnu17", false, anyOf(`not allowed in ISO C90`, `only allowed in C99`, `'bool' cannot be defined`, `cannot use keyword '(?:true|false)'`,
		`before '(?:false|true|nullptr|asm|typeof)'`, `'asm' undeclared`, `unknown type name 'inline'`,
		`too many arguments to function .*expected 0`)},
}

func languageStandard(b *failedBuild) []*draft {
	var drafts []*draft
	// Some hints stand in notes.
	text := b.errors + strings.Join(standardNote.FindAllString(b.Output, 20), "\n")
	for _, dialect := range dialects {
		if !dialect.symptom.MatchString(text) {
			continue
		}
		if refusal := b.realBug(); refusal != nil && !strings.HasPrefix(dialect.flag, "-std=") {
			drafts = append(drafts, refusal)
		} else if d := b.draft("Compile with %s", dialect.flag).guess(); dialect.cxx {
			drafts = append(drafts, d.cxxFlags(dialect.flag))
		} else {
			drafts = append(drafts, d.cFlags(dialect.flag))
		}
	}
	return drafts
}

var (
	standardNote = regexp.MustCompile(`(?m)note: .* is only available from C\+\+\d+`)
	cxxSource    = regexp.MustCompile(`\.(?:cc|cpp|cxx|C|hh|hpp|hxx|tcc)\b|/c\+\+/`)
)

// oldDialect tries older language standards on an error that no other rule knows.
func oldDialect(b *failedBuild) []*draft {
	var drafts []*draft
	known := []protocol.Cause{protocol.CauseCompile, protocol.CauseLink, protocol.CauseConfigure, protocol.CauseNewerCompiler}
	if !slices.Contains(known, b.Failure.Cause) || !b.system().CompilesC() || b.realBug() != nil {
		return nil
	}
	if strictC.MatchString(b.Log) {
		drafts = append(drafts, b.draft("Let configure's old probes compile").cFlags("-fpermissive").guess())
	}
	hasStandard := slices.ContainsFunc(b.Recipe.Compiler.CXX, func(flag string) bool { return flag == "-std=gnu++98" })
	if b.Failure.Cause == protocol.CauseCompile && cxxSource.MatchString(b.Failure.Excerpt) && !hasStandard {
		for _, standard := range []string{"-std=gnu++11", "-std=gnu++98"} {
			d := b.draft("Compile with %s", standard).cxxFlags(standard, "-fpermissive").guess()
			d.Blind = true
			drafts = append(drafts, d)
		}
	}
	return drafts
}

// symbolHomes are libraries that older systems linked without being asked.
var symbolHomes = []struct {
	library string
	symbols *regexp.Regexp
}{
	{"m", regexp.MustCompile(`^(?:a?(?:sin|cos|tan)h?|atan2|sincos|sqrt|cbrt|pow|exp2?|log(?:2|10|1p)?|floor|ceil|l*round|l*rint|` +
		`trunc|fmod|hypot|fm(?:in|ax)|[lt]gamma|erfc?|fe[gs]etround)[fl]?$`)},
	{"tinfo", regexp.MustCompile(`^(?:tget\w+|tputs|tgoto|tparm|setupterm|stdscr|cbreak|keypad|LINES|COLS|acs_map)$`)},
	{"crypt", regexp.MustCompile(`^crypt(?:_r)?$`)},
	{"resolv", regexp.MustCompile(`^_*(?:res_|ns_|b64_)`)},
	{"tirpc", regexp.MustCompile(`^(?:xdr|clnt|svc|pmap)\w*_`)},
	{"z", regexp.MustCompile(`^(?:gz(?:open|read|close|write)|(?:in|de)flate|crc32$|(?:un)?compress2?$)`)},
	{"stdc++", regexp.MustCompile(`^(?:std::|__cxa_|__gxx_|operator$)`)},
	{"argp", regexp.MustCompile(`^argp_`)},
	{"fts", regexp.MustCompile(`^fts_`)},
	{"obstack", regexp.MustCompile(`^_?obstack_`)},
	{"intl", regexp.MustCompile(`^libintl_`)},
	{"fl", regexp.MustCompile(`^yywrap$`)},
}

var (
	undefinedSymbol = regexp.MustCompile(`undefined reference to (?:symbol )?.([\w:]+)`)
	indirectLibrary = regexp.MustCompile(`/lib([\w+-]+)\.so[\d.]*: error adding symbols: DSO missing`)
	linkCommand     = regexp.MustCompile(`(?m)^.*(?:cc|\+\+) .* -l\w.*\.(?:o|a|c|cc|cpp)\b.*$`)
)

// linkLibraries adds libraries at the end of the link, where the linker needs them.
func linkLibraries(b *failedBuild) []*draft {
	// A library's function is no stand-in for one of the project's that was left out on this machine.
	symbols := slices.DeleteFunc(first(captures(undefinedSymbol, b.errors), 30), b.definesForAMachine)
	if len(symbols) == 0 {
		return nil
	}
	libraries := captures(indirectLibrary, b.errors)
	for _, home := range symbolHomes {
		if slices.ContainsFunc(symbols, home.symbols.MatchString) {
			libraries = addNew(libraries, home.library)
		}
	}
	misplaced := captures(checkedLibrary, strings.Join(linkCommand.FindAllString(b.Output, 20), "\n"))
	return []*draft{b.linkWith(libraries), b.linkWith(misplaced)}
}

// exportsScript prints "LIBRARY SYMBOL" for the installed libraries that have one of its arguments.
const exportsScript = `for library in "/usr/lib/$(cc -print-multiarch)"/lib*.so /usr/lib/lib*.so; do
  nm -D --defined-only "$library" 2>/dev/null | sed 's/.* //; s/@.*//' | grep -xF "$(printf '%s\n' "$@")" | sed "s/^/${library##*/} /"
done`

var (
	export = regexp.MustCompile(`(?m)^lib([\w.+-]+)\.so (\w+)$`)
	// privateLibrary is named for one release of the programs that it serves.
	privateLibrary = regexp.MustCompile(`-\d+\.\d+\.\d+$|^gettext(?:lib|src)`)
)

// symbolLibrary links the installed library that has a symbol which the source nowhere defines.
func symbolLibrary(b *failedBuild) []*draft {
	symbols := slices.DeleteFunc(first(captures(undefinedSymbol, b.errors), 30), func(symbol string) bool {
		defines := definitionOf(symbol)
		return strings.Contains(symbol, ":") || symbol == "main" ||
			slices.ContainsFunc(b.grep(tree.IsC, symbol), func(name string) bool { return defines.MatchString(b.tree.Read(name)) })
	})
	if len(symbols) == 0 || len(b.Recipe.Packages) == 0 {
		return nil
	}
	scratch, _ := b.try(b.Recipe, "set -- "+strings.Join(symbols, " ")+"\n"+exportsScript)
	homes := map[string][]string{}
	for _, match := range export.FindAllStringSubmatch(scratch.Output, -1) {
		if !privateLibrary.MatchString(match[1]) {
			homes[match[2]] = append(homes[match[2]], match[1])
		}
	}
	d := b.draft("").guess()
	for _, symbol := range symbols {
		// Of a library's variants, the shortest is the plain one. Unrelated libraries with one name leave it open.
		libraries := slices.SortedStableFunc(slices.Values(homes[symbol]), func(x, y string) int { return len(x) - len(y) })
		unrelated := func(other string) bool {
			return familyOf(other) != familyOf(libraries[0]) && !strings.HasPrefix(other, libraries[0]+"-")
		}
		if len(libraries) > 0 && !slices.ContainsFunc(libraries, unrelated) {
			d.link("-l" + libraries[0])
		}
	}
	d.Summary = "Link with " + strings.Join(d.Recipe.Compiler.Link, " ")
	return d.only()
}

// definesForAMachine reports whether the source has the function in a file or an #if for other machines.
func (b *failedBuild) definesForAMachine(symbol string) bool {
	for _, name := range b.grep(tree.IsC, symbol) {
		text := b.tree.Read(name)
		if at := definitionOf(symbol).FindStringIndex(text); at != nil && (namesMachine(name) || parseC(text).skipsForAMachine(lineAt(text, at[0]))) {
			return true
		}
	}
	return false
}

// definitionOf also matches parameters in a macro, as in f P((void)).
func definitionOf(function string) *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(?:\w[\w \t*]*[ \t*])?` + function + `(?:\s+\w+\s*\()?\s*\([^;{}]*\)[^;{}()]*(?:;[^{}()]*)?\{`)
}

func (b *failedBuild) linkWith(libraries []string) *draft {
	d := b.draft("").guess()
	for _, library := range libraries {
		if slices.Contains([]string{"m", "stdc++", "resolv", "pthread", "dl", "rt"}, library) {
			d.link("-l" + library)
		} else if found := b.providers(need{buildsys.KindLibrary, library}); len(found) > 0 && !strings.Contains(strings.ToLower(b.Name), library) {
			d.link("-l" + library).install(found[0].Package)
		}
	}
	d.Summary = "Link with " + strings.Join(d.Recipe.Compiler.Link, " ")
	return d
}

var readOnlyVariable = regexp.MustCompile(`assignment of read-only variable '(\w+)'`)

// assignedConstant is for a constant that gets its value later, of which old compilers only warned.
func assignedConstant(b *failedBuild) []*draft {
	d := b.draft("Drop const from variables that are assigned").because("Compilers no longer let a constant be assigned.")
	return d.editSites(b.sites(readOnlyVariable), func(source *cSource, at int, s site) {
		declaration := regexp.MustCompile(`^([\w\s]*)\bconst\s+([\w\s]*\b` + captures(readOnlyVariable, s.message)[0] + `\s*[;=])`)
		for i, line := range slices.Backward(source.lines[:at]) {
			if declaration.MatchString(line) {
				source.lines[i] = declaration.ReplaceAllString(line, "$1$2")
				return
			}
		}
	}).only()
}
