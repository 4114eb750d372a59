package rules

import (
	"regexp"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
)

// apiChange is what a library has changed since old code was written, and the text that does the same today.
type apiChange struct {
	symptom *regexp.Regexp
	old     *regexp.Regexp
	with    string
}

const (
	// operand is a variable, or a field of one.
	operand = `(\b\w+(?:(?:->|\.)\w+)*)`
	// oneArgument may hold calls, though not nested ones.
	oneArgument = `((?:[^(),]|\([^()]*\))+)`
)

// oldDES is OpenSSL's compatibility with libdes, which took a key schedule by name and not by address.
var oldDES = anyOf(`'des_\w+'.* did you mean 'DES_`)

var apiChanges = []apiChange{
	{anyOf(`'png_struct'`), regexp.MustCompile(operand + `->jmpbuf\b`), "png_jmpbuf($1)"},
	{anyOf(`png_set_gray_1_2_4_to_8`), regexp.MustCompile(`\bpng_set_gray_1_2_4_to_8\b`), "png_set_expand_gray_1_2_4_to_8"},
	{anyOf(`'(?:png_\w+|int_p)_NULL'`), regexp.MustCompile(`\b(?:png_\w+|int_p)_NULL\b`), "NULL"},
	{anyOf(`too few arguments to function '.*[DE]Gif(?:Open|CloseFile)`), regexp.MustCompile(`\b(DGifOpenFile(?:Name|Handle)|[DE]GifCloseFile|EGifOpenFileHandle)\s*\(` + oneArgument + `\)`), "$1($2, NULL)"},
	{anyOf(`too few arguments to function '.*[DE]Gif(?:Open|CloseFile)`), regexp.MustCompile(`\b([DE]GifOpen|EGifOpenFileName)\s*\(` + oneArgument + `,` + oneArgument + `\)`), "$1($2,$3, NULL)"},
	{anyOf(`\b(?:Make|Free)MapObject\b`), regexp.MustCompile(`\b((?:Make|Free)MapObject)\b`), "Gif$1"},
	{anyOf(`\bEVP_CIPHER_CTX_cleanup\b`), regexp.MustCompile(`\bEVP_CIPHER_CTX_cleanup\b`), "EVP_CIPHER_CTX_reset"},
	{anyOf(`\bERR_GET_FUNC\b`), regexp.MustCompile(`\bERR_GET_FUNC\s*\(` + oneArgument + `\)`), "((void)($1), 0)"},
	{oldDES, regexp.MustCompile(`\bdes_(cblock|key_schedule|set_odd_parity|is_weak_key|string_to_key|random_key)\b`), "DES_$1"},
	{oldDES, regexp.MustCompile(`\bdes_(set_key(?:_checked|_unchecked)?|key_sched)\s*\(` + oneArgument + `,\s*` + oneArgument + `\)`), "DES_$1($2, &($3))"},
	{oldDES, regexp.MustCompile(`\bdes_(ecb_encrypt)\s*\(` + oneArgument + `,` + oneArgument + `,\s*` + oneArgument + `,`), "DES_$1($2,$3, &($4),"},
	{oldDES, regexp.MustCompile(`\bdes_([np]?cbc_encrypt)\s*\(` + oneArgument + `,` + oneArgument + `,` + oneArgument + `,\s*` + oneArgument + `,`), "DES_$1($2,$3,$4, &($5),"},
	{anyOf(`\bz_crc_t\b`), regexp.MustCompile(`\b(?:unsigned long(?: int)?|uLongf?)(\s*\*\s*\w+\s*=\s*get_crc_table\b)`), "z_crc_t$1"},
	{anyOf(`cannot convert 'gzFile_s\*\*' to 'gzFile'`, `of 'gz\w+' from incompatible pointer type`), regexp.MustCompile(`\bgzFile[ \t]*\*[ \t]*`), "gzFile "},
	{anyOf(`ext2_inode\w*' has no member named 'i_dir_acl'`), regexp.MustCompile(`\bi_dir_acl\b`), "i_size_high"},
	{anyOf(`'is_error'.* did you mean 'mc_error'`), regexp.MustCompile(`\bis_error\s*\(` + oneArgument + `\)`), "(($1) == NULL)"},
	{anyOf(`declared|declaration|member|no matching function`),
		regexp.MustCompile(`(#[ \t]*ifn?def[ \t]+|\bdefined[ (]*)_(XLIB|XUTIL|XRESOURCE)_H_\b`), "${1}_X11_${2}_H_"},
	{anyOf(`\blua_open\b`), regexp.MustCompile(`\blua_open\s*\(\s*\)`), "luaL_newstate()"},
	{anyOf(`\blua_(?:objlen|strlen)\b`), regexp.MustCompile(`\blua_(?:objlen|strlen)\b`), "lua_rawlen"},
}

// innerHeader is one that may now be read only through its library's main header.
var innerHeader = regexp.MustCompile(`(?m)^/usr/include/\S*?([\w-]+/[\w-]+\.h):\d+:\d+: error: #error "Only <([\w/-]+\.h)> can be included directly`)

// libraryAPI follows the changes of well-known libraries that have one exact translation.
func libraryAPI(b *failedBuild) []*draft {
	d := b.draft("Follow the changes in a library's interface").because("The library's current releases no longer have the old form.").
		useGetters()
	for _, change := range apiChanges {
		if b.hasError(change.symptom) {
			for _, name := range b.grep(tree.IsC, "") {
				d.edit(name, func(text string) string { return replaceAll(text, replacements(text, change.old, change.with)) })
			}
		}
	}
	for _, refusal := range innerHeader.FindAllStringSubmatch(b.errors, 50) {
		inner := regexp.MustCompile(`[<"]` + regexp.QuoteMeta(refusal[1]) + `[>"]`)
		for _, name := range b.grep(tree.IsC, refusal[1]) {
			d.edit(name, func(text string) string { return inner.ReplaceAllLiteralString(text, "<"+refusal[2]+">") })
		}
	}
	for _, hidden := range hiddenByDefault {
		if b.hasError(hidden.symptom) {
			d.flags(hidden.flags...)
		}
	}
	return d.editSites(b.sites(opaquePNGInfo), readPNGInfo).editSites(b.sites(lockByReference), lockByPointer).allocateContexts().only()
}

var (
	lockByReference = regexp.MustCompile(`no matching function for call to 'absl::.*MutexLock\(absl::.*Mutex&\)'`)
	abseilLock      = regexp.MustCompile(`(MutexLock \w+)\(` + oneArgument + `\)`)
)

// lockByPointer is for code that is newer than the distribution's Abseil.
func lockByPointer(source *cSource, at int, _ site) {
	source.lines[at] = abseilLock.ReplaceAllString(source.lines[at], "$1(&($2))")
}

// hiddenByDefault are the fields and limits that a library's headers have only on request.
var hiddenByDefault = []struct {
	symptom *regexp.Regexp
	flags   []string
}{
	{anyOf(`incomplete type(?:def)? '(?:WINDOW|ITEM|MENU|FIELD|FORM|PANEL)' \{aka '(?:struct )?(?:_win_st|tagITEM|tagMENU|fieldnode|formnode|panel)'`),
		[]string{"-DNCURSES_INTERNALS=1"}},
	{anyOf(`'ARG_MAX' (?:undeclared|was not declared)`), []string{"-DARG_MAX=131072"}},
	{anyOf(`'Tcl_Interp'.* has no member named '(?:result|errorLine)'`), []string{"-DUSE_INTERP_RESULT", "-DUSE_INTERP_ERRORLINE"}},
}

var (
	opaquePNGInfo = regexp.MustCompile(`incomplete (?:typedef|type) 'png_info'`)
	pngInfoField  = regexp.MustCompile(`(&?)` + operand + `->(width|height|bit_depth|color_type|channels|rowbytes|interlace_type)\b(\s*(?:[-+*/|&]?=[^=]|\+\+|--))?`)
	pngPair       = regexp.MustCompile(operand + `\s*=\s*png_create_info_struct\s*\(\s*` + operand + `\s*\)`)
)

// readPNGInfo reads the fields that libpng now hides through its functions, which need the matching png_struct.
func readPNGInfo(source *cSource, at int, _ site) {
	owners := map[string][]string{}
	for _, pair := range pngPair.FindAllStringSubmatch(source.String(), -1) {
		owners[pair[1]] = addNew(owners[pair[1]], pair[2])
	}
	source.lines[at] = pngInfoField.ReplaceAllStringFunc(source.lines[at], func(use string) string {
		match := pngInfoField.FindStringSubmatch(use)
		info, field := match[2], match[3]
		if written := match[1] != "" || match[4] != ""; written || len(owners[info]) != 1 {
			return use
		}
		if strings.Contains("width height", field) {
			field = "image_" + field
		}
		return "png_get_" + field + "(" + owners[info][0] + ", " + info + ")"
	})
}
