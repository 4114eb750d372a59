package rules

import (
	_ "embed"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/portyard/portyard/internal/base/tree"
	"github.com/portyard/portyard/protocol"
)

//go:embed syscalls.txt
var syscallTable string

// syscallOf returns the name and the riscv64 number of a system call that the machine numbers so.
func syscallOf(m *machine, number int64) (name, ours string) {
	column := 2
	if m == amd64 {
		column = 1
	}
	for line := range strings.Lines(syscallTable) {
		if row := strings.Fields(line); len(row) == 3 && row[column] == strconv.FormatInt(number, 10) {
			return row[0], row[2]
		}
	}
	return "", ""
}

var namedNumber = regexp.MustCompile(`(?m)(?:#[ \t]*define[ \t]+(\w+)[ \t]+\(?|\b(\w+)(?:[ \t]+u?int\w*)?[ \t]*=[ \t]*)(\d\w*)\)?[ \t]*[,;]?[ \t]*\r?$`)

// syscallNumbers finds the constants of C or Go that are system call numbers of the model, and gives
// them riscv64's. A constant is one if it is named for its call, or is passed to a syscall function.
func (b *failedBuild) syscallNumbers(text string, model *machine) []replacement {
	var changes []replacement
	code := blankComments(text)
	for _, at := range namedNumber.FindAllStringSubmatchIndex(code, -1) {
		constant := string(namedNumber.ExpandString(nil, "$1$2", code, at))
		number, err := strconv.ParseInt(strings.TrimRight(code[at[6]:at[7]], "uUlL"), 0, 64)
		call, ours := syscallOf(model, number)
		if err != nil || call == "" {
			continue
		}
		squeezed := strings.ReplaceAll(strings.ToLower(constant), "_", "")
		named := syscallName.MatchString(squeezed) && strings.Contains(squeezed, strings.ReplaceAll(call, "_", ""))
		if named || b.passesToSyscall(constant) {
			changes = append(changes, replacement{at[0], at[7], code[at[0]:at[6]] + ours})
		}
	}
	return changes
}

var syscallName = regexp.MustCompile(`nr|sys|trap|call`)

func (b *failedBuild) passesToSyscall(constant string) bool {
	call := regexp.MustCompile(`(?i:syscall\w*)\s*\(\s*(?:\(\w+\)\s*|uintptr\()?` + constant + `\b`)
	isCode := func(name string) bool { return tree.IsC(name) || path.Ext(name) == ".go" }
	return slices.ContainsFunc(b.grep(isCode, constant), func(name string) bool { return call.MatchString(b.tree.Read(name)) })
}

// successorCalls give the newer call that does the work of each that riscv64 lacks. $1 is the old
// call's first argument, and each is used once.
var successorCalls = map[string]string{
	"open":         "openat, AT_FDCWD, $1, $2, $3",
	"creat":        "openat, AT_FDCWD, $1, O_CREAT | O_WRONLY | O_TRUNC, $2",
	"stat":         "newfstatat, AT_FDCWD, $1, $2, 0",
	"lstat":        "newfstatat, AT_FDCWD, $1, $2, AT_SYMLINK_NOFOLLOW",
	"access":       "faccessat, AT_FDCWD, $1, $2",
	"mkdir":        "mkdirat, AT_FDCWD, $1, $2",
	"mknod":        "mknodat, AT_FDCWD, $1, $2, $3",
	"rmdir":        "unlinkat, AT_FDCWD, $1, AT_REMOVEDIR",
	"unlink":       "unlinkat, AT_FDCWD, $1, 0",
	"rename":       "renameat2, AT_FDCWD, $1, AT_FDCWD, $2, 0",
	"renameat":     "renameat2, $1, $2, $3, $4, 0",
	"link":         "linkat, AT_FDCWD, $1, AT_FDCWD, $2, 0",
	"symlink":      "symlinkat, $1, AT_FDCWD, $2",
	"readlink":     "readlinkat, AT_FDCWD, $1, $2, $3",
	"chmod":        "fchmodat, AT_FDCWD, $1, $2",
	"chown":        "fchownat, AT_FDCWD, $1, $2, $3, 0",
	"lchown":       "fchownat, AT_FDCWD, $1, $2, $3, AT_SYMLINK_NOFOLLOW",
	"pipe":         "pipe2, $1, 0",
	"fork":         "clone, 17 /* SIGCHLD */, 0, 0, 0, 0",
	"pause":        "ppoll, 0, 0, 0, 0, 0",
	"getpgrp":      "getpgid, 0",
	"eventfd":      "eventfd2, $1, 0",
	"signalfd":     "signalfd4, $1, $2, $3, 0",
	"inotify_init": "inotify_init1, 0",
	"epoll_create": "epoll_create1, ($1) > 0 ? 0 : -1",
	"epoll_wait":   "epoll_pwait, $1, $2, $3, $4, 0, 0",
}

// successorBlocks are for the calls whose successor takes other values. CALL is the start of a system call.
var successorBlocks = map[string]string{
	"dup2": "__extension__({ long old_ = ($1), new_ = ($2), got_ = old_ == new_ ? CALLfcntl, old_, F_GETFD) : CALLdup3, old_, new_, 0); " +
		"got_ < 0 ? got_ : new_; })",
	"poll": "__extension__({ long ms_ = (int)($3), wait_[2] = {ms_ / 1000, ms_ % 1000 * 1000000}; CALLppoll, $1, $2, ms_ < 0 ? 0 : wait_, 0, 0); })",
}

var (
	missingSyscall = regexp.MustCompile(`'(?:SYS|__NR)_(\w+)' (?:undeclared|was not declared)|undeclared identifier '(?:SYS|__NR)_(\w+)'`)
	rawSyscall     = regexp.MustCompile(`\b(\w*syscall)\s*(\()\s*(SYS_|__NR_)(\w+)`)
	argumentNumber = regexp.MustCompile(`\$\d`)
)

// legacySyscalls replaces the system calls that Linux left out of its newer ports.
func legacySyscalls(b *failedBuild) []*draft {
	sites := b.sites(missingSyscall)
	d := b.draft("Use the system calls that riscv64 has").because("Linux has only the newer forms of these calls on riscv64.")
	for _, name := range filesOf(sites) {
		text := b.tree.Read(name)
		if changes := successorReplacements(text); len(changes) > 0 {
			d.write(name, includeOnRISCV(replaceOnRISCV(text, changes), "fcntl.h", lineAt(text, changes[0].start)))
		}
	}
	if len(sites) > 0 && !d.changed() {
		return b.refuse(protocol.CauseUnsupportedArch, sites[0], "it lacks the system call %s, and no newer call is a safe match here",
			captures(missingSyscall, sites[0].message)[0]).only()
	}
	return d.only()
}

func successorReplacements(text string) []replacement {
	var changes []replacement
	source, code := parseC(text), blankLiterals(text)
	for _, at := range rawSyscall.FindAllStringSubmatchIndex(code, -1) {
		start, old := code[at[2]:at[3]]+"("+code[at[6]:at[7]], code[at[8]:at[9]]
		template := strings.ReplaceAll(successorBlocks[old], "CALL", start)
		if call, known := successorCalls[old]; known {
			template = start + call + ")"
		}
		end := closingParen(code, at[4])
		if template == "" || end < 0 || source.skips(lineAt(text, at[0])) || strings.Contains(code[at[0]:end], "__VA_ARGS__") {
			continue
		}
		args := splitOutside(text[at[4]+1:end], ',')
		changes = append(changes, replacement{at[0], end + 1, argumentNumber.ReplaceAllStringFunc(template, func(number string) string {
			if i := int(number[1] - '0'); i < len(args) {
				return args[i]
			}
			return "0"
		})})
	}
	return changes
}
