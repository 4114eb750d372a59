package rules

import (
	"go/build/constraint"
	"path"
	"regexp"
	"strings"

	"github.com/portyard/portyard/protocol"
)

var (
	missingDup2       = regexp.MustCompile(`undefined: syscall\.Dup2`)
	missingGoSyscall  = regexp.MustCompile(`undefined: (?:syscall|unix)\.(SYS_\w+|Iopl|Ioperm)`)
	syscallImport     = regexp.MustCompile(`(?m)^(?:import)?[ \t]+"syscall"[ \t]*\r?\n`)
	goPackageClause   = regexp.MustCompile(`(?m)^package \w+`)
	goSystemSuffix    = regexp.MustCompile(`_(linux|darwin|\w+bsd|dragonfly|solaris|illumos|aix|windows|plan9)(?:_\w+)?\.go$`)
	narrowSystemField = regexp.MustCompile(`cannot use ([\w.()*]+\.(?:Nlink|Blksize)) \((?:variable|value) of type u?int32\) as (u?int64) value`)
)

const dup2Header = "//go:build $TAGS\n\n$PACKAGE\n\nimport \"syscall\"\n\n"

const dup2OnRISCV = dup2Header + `// syscallDup2 stands for syscall.Dup2, which linux/riscv64 lacks. Unlike it, Dup3 refuses equal descriptors.
func syscallDup2(oldfd, newfd int) error {
	if oldfd == newfd {
		var status syscall.Stat_t
		return syscall.Fstat(oldfd, &status)
	}
	return syscall.Dup3(oldfd, newfd, 0)
}
`

const dup2Elsewhere = dup2Header + "func syscallDup2(oldfd, newfd int) error { return syscall.Dup2(oldfd, newfd) }\n"

// goSyscalls mends uses of the package syscall that hold only on amd64, and leaves other machines their own calls.
func goSyscalls(b *failedBuild) []*draft {
	d := b.draft("Use package syscall as riscv64 has it").because("On riscv64 Linux has no dup2, and some fields of Stat_t are narrower.")
	for _, s := range b.sites(narrowSystemField) {
		match := narrowSystemField.FindStringSubmatch(s.message)
		d.edit(s.file, func(text string) string {
			lines := strings.SplitAfter(text, "\n")
			if converted := match[2] + "(" + match[1] + ")"; s.line >= 1 && s.line <= len(lines) && !strings.Contains(lines[s.line-1], converted) {
				lines[s.line-1] = strings.Replace(lines[s.line-1], match[1], converted, 1)
			}
			return strings.Join(lines, "")
		})
	}
	var folders []string
	for _, s := range b.sites(missingDup2) {
		folders = addNew(folders, path.Dir(s.file))
	}
	for _, folder := range folders {
		d.wrapDup2(folder)
	}
	for _, s := range first(b.sites(missingGoSyscall), 1) {
		return []*draft{d, b.refuse(protocol.CauseUnsupportedArch, s, "Linux has no %s there", captures(missingGoSyscall, s.message)[0])}
	}
	return d.only()
}

// wrapDup2 sends a package's calls through two new files, which are built wherever one of the callers is.
func (d *draft) wrapDup2(folder string) {
	var wherever constraint.Expr
	everywhere, clause := false, ""
	for _, name := range d.from.tree.Named("*.go") {
		if path.Dir(name) != folder || strings.HasSuffix(name, "_test.go") {
			continue
		}
		text := d.read(name)
		if !strings.Contains(text, "syscall.Dup2") || !builtFor("riscv64", name, text) {
			continue
		}
		where := constraintOf(text)
		for _, system := range captures(goSystemSuffix, name) {
			where = both(where, &constraint.TagExpr{Tag: system})
		}
		if everywhere = everywhere || where == nil; wherever == nil {
			wherever = where
		} else if where != nil && where.String() != wherever.String() {
			wherever = &constraint.OrExpr{X: wherever, Y: where}
		}
		if text = strings.ReplaceAll(text, "syscall.Dup2", "syscallDup2"); !strings.Contains(blankLiterals(text), "syscall.") {
			text = syscallImport.ReplaceAllString(text, "")
		}
		clause = goPackageClause.FindString(text)
		d.write(name, text)
	}
	if everywhere {
		wherever = nil
	}
	ours := both(&constraint.TagExpr{Tag: "linux"}, &constraint.TagExpr{Tag: "riscv64"})
	add := func(name, template string, tags constraint.Expr) {
		d.write(path.Join(folder, name), strings.NewReplacer("$TAGS", tags.String(), "$PACKAGE", clause).Replace(template))
	}
	if clause != "" {
		add("dup2_linux_riscv64.go", dup2OnRISCV, ours)
		add("dup2_others.go", dup2Elsewhere, both(wherever, &constraint.NotExpr{X: ours}))
	}
}
