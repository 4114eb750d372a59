package rules

import (
	"path"
	"regexp"
	"slices"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/base/tree"
)

var bisonHeader = regexp.MustCompile(`\.tab\.h(?:pp|h)?$`)

// bisonHeaderName is for a makefile that renames bison's header, which the parser includes since bison 3.7.
func bisonHeaderName(b *failedBuild) []*draft {
	d := b.draft("Keep bison's header under its own name too").because("Since bison 3.7, a parser includes its header by that name.")
	for _, header := range captures(missingHeader, b.errors) {
		if !bisonHeader.MatchString(header) {
			continue
		}
		move := regexp.MustCompile(`(?:\bmv|\$[({]MV[)}])((?: +-f)? +(?:\S*/)?` + regexp.QuoteMeta(path.Base(header)) + `\s)`)
		for _, name := range b.grep(tree.IsMakefile, path.Base(header)) {
			d.edit(name, func(text string) string { return move.ReplaceAllString(text, "cp$1") })
		}
	}
	return d.only()
}

var berkeleyTable = anyOf(`'(?:yyname|yyrule|yylhs|yysindex|yydefred|YYMAXTOKEN)' (?:undeclared|was not declared)`,
	`\by\.tab\.c:\d+:\d+: error: expected identifier or '\(' before numeric constant`)

// berkeleyYacc is for a grammar that reads the tables of Berkeley's yacc, which bison names otherwise, or for
// a build that gives yy and YY one prefix, under which bison's YYerror and yyerror clash.
var berkeleyYacc = onError(berkeleyTable, func(b *failedBuild) *draft {
	d := b.draft("Generate the parser with Berkeley yacc").setEnv("YACC", "byacc").guess()
	// Where both are installed, yacc is bison.
	d.Recipe.Packages = slices.DeleteFunc(d.Recipe.Packages, func(name string) bool { return name == "bison" })
	return d.install("byacc")
})

var (
	staleOptions       = regexp.MustCompile(`option template version mismatches`)
	optionsDefinitions = regexp.MustCompile(`From the definitions +([\w./-]+)`)
)

// autogenOptions is for an option parser that a release of GNU AutoGen other than the system's has written.
func autogenOptions(b *failedBuild) []*draft {
	d := b.draft("Generate the option parser with the system's AutoGen")
	for _, header := range filesOf(b.sites(staleOptions)) {
		for _, name := range captures(optionsDefinitions, b.tree.Read(header)) {
			if folder := path.Dir(header); b.tree.Has(path.Join(folder, name)) {
				d.install("autogen").prepare(`cd "$SRC"/` + shellword.Quote(folder) + " && autogen " + shellword.Quote("./"+name))
			}
		}
	}
	return d.only()
}

// unsetGenerator is for a release whose configure counts on generated parsers, which this tree lacks.
var unsetGenerator = onError(regexp.MustCompile(`ylwrap: line \d+: (?:-\w+)?: command not found`), func(b *failedBuild) *draft {
	return b.draft("Name flex and bison, which configure did not look for").install("flex", "bison").
		makeWith("LEX=flex", "LEX_OUTPUT_ROOT=lex.yy", "YACC=bison -y")
})
