package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/goproject"
	"github.com/portyard/portyard/protocol"
)

var (
	missingEmbed = regexp.MustCompile(`pattern (?:all:)?(\S+): (?:no matching files found|cannot embed directory \S+: contains no embeddable files)`)
	generateLine = regexp.MustCompile(`(?m)^//go:generate `)
	// placeholder matches a command that makes an empty stand-in, as projects do for their linters.
	placeholder = regexp.MustCompile(`\btouch\b|(?i:placeholder|dummy|stub|\.gitkeep)`)
	plainTouch  = regexp.MustCompile(`^touch (\w[\w.-]*)/[\w./-]+$`)
	makesKey    = regexp.MustCompile(`\bssh-keygen\b|\bopenssl +(?:gen|req|rand|ecparam)`)
	// notGenerator matches the targets that do more, or other things, than make a build's inputs.
	notGenerator = regexp.MustCompile(`^\.[A-Z]|(?i)%|clean|test|lint|check|release|publish|deploy|docker|install|watch|serve|^(?:run|dev)\b|stub|fake|dummy`)
	generatorish = regexp.MustCompile(`(?i)^(?:build[-_])?(?:gen(?:erate)?|assets|embed|ui|web(?:ui)?|frontend|static)(?:[-_]build)?$`)
	makesNothing = regexp.MustCompile(`^(?:rm|mkdir|test|\[|git (?:diff|clean))\s[^;&|]*$|^echo [^>]*$`)
	compilesGo   = regexp.MustCompile(`\bgo (?:build|install|test)\b[^@]*$`)
)

// goEmbed runs what upstream runs to make a file that the code embeds. It never makes up a file.
func goEmbed(b *failedBuild) []*draft {
	sites := b.sites(missingEmbed)
	if len(sites) == 0 {
		return nil
	}
	at, dir := sites[0], path.Clean(b.Recipe.Dir)
	folder := strings.TrimPrefix(path.Dir(at.file)+"/", dir+"/")
	pattern := path.Join(folder, captures(missingEmbed, at.message)[0])

	var commands []string
	makefile := goproject.ReadMakefile(b.tree, dir)
	named, guessed := generatorTargets(makefile, pattern)
	for _, target := range first(named, 2) {
		commands = append(commands, "make "+shellword.Quote(target))
	}
	if command := b.generateCommand(at.file); command != "" {
		commands = append(commands, command)
	}
	for _, target := range first(guessed, 2) {
		commands = append(commands, "make "+shellword.Quote(target))
	}
	var drafts []*draft
	for _, command := range commands {
		d := b.draft("Make %s with %s", pattern, command).guess().generate(command)
		for _, rule := range makefile.Reach(strings.TrimPrefix(command, "make ")) {
			if slices.ContainsFunc(rule.Commands, makesKey.MatchString) {
				d.concede("the program embeds %s, a key that this build made: all who get these files share it", pattern)
			}
		}
		drafts = append(drafts, d)
	}
	return append(drafts, b.refuse(protocol.CauseBuild, at,
		"the code embeds %s, which the source lacks, and no Makefile target or go:generate line made it: add the step to a recipe", pattern))
}

var undefinedName = regexp.MustCompile(`^undefined: (?:(\w+)\.)?\w+$`)

// goGenerate makes the code that upstream generates and does not commit.
func goGenerate(b *failedBuild) []*draft {
	var lacking []string
	for _, s := range b.sites(undefinedName) {
		imported := captures(undefinedName, s.message)
		if len(imported) == 0 {
			lacking = addNew(lacking, s.file)
			continue
		}
		lacking = addNew(lacking, slices.DeleteFunc(b.tree.Named("*.go"), func(name string) bool { return path.Base(path.Dir(name)) != imported[0] })...)
	}
	if len(lacking) == 0 {
		return nil
	}
	for _, file := range first(lacking, 20) {
		if command := b.generateCommand(file); command != "" {
			return b.draft("Make the missing code with %s", command).guess().generate(command).only()
		}
	}
	if targets := b.protobufTargets(); len(targets) > 0 {
		command := "make " + shellword.Join(targets...)
		return b.draft("Make the missing code with %s", command).guess().generate(command).only()
	}
	return nil
}

// protobufTargets lists the absent files that the Makefile's pattern rules make from .proto files.
func (b *failedBuild) protobufTargets() (targets []string) {
	makefile, dir := b.tree.Read(b.inDir("Makefile")), path.Clean(b.Recipe.Dir)+"/"
	for _, proto := range first(b.tree.Named("*.proto"), 100) {
		for _, suffix := range []string{".pb.go", "_grpc.pb.go"} {
			target := strings.TrimSuffix(proto, ".proto") + suffix
			if strings.Contains(makefile, "\n%"+suffix+":") && !b.tree.Has(target) && !bundledCopy.MatchString(path.Dir(proto)) {
				targets = append(targets, "./"+strings.TrimPrefix(target, dir))
			}
		}
	}
	return targets
}

// generateCommand runs the go:generate lines of a file's package. It is empty if there are none.
func (b *failedBuild) generateCommand(file string) string {
	isBeside := func(name string) bool { return path.Ext(name) == ".go" && path.Dir(name) == path.Dir(file) }
	if !slices.ContainsFunc(b.grep(isBeside, "//go:generate "), func(name string) bool { return generateLine.MatchString(b.tree.Read(name)) }) {
		return ""
	}
	return "go generate " + shellword.Quote("./"+strings.TrimPrefix(path.Dir(file)+"/", path.Clean(b.Recipe.Dir)+"/"))
}

// generate adds a command before the build. It belongs to the build's phase, since an error in it is
// no step back from the error that it answers.
func (d *draft) generate(command string) *draft {
	step := protocol.Step{Phase: protocol.PhaseBuild, Command: command}
	at := slices.IndexFunc(d.Recipe.Steps, func(s protocol.Step) bool { return s.Phase == protocol.PhaseBuild })
	if at >= 0 && !slices.Contains(d.Recipe.Steps, step) {
		d.Recipe.Steps = slices.Insert(d.Recipe.Steps, at, step)
	}
	return d
}

// generatorTargets returns the targets that name what a pattern matches, and those that only sound as if they made it.
func generatorTargets(makefile *goproject.Makefile, pattern string) (named, guessed []string) {
	stem := pattern
	if at := strings.IndexAny(pattern, "*?["); at >= 0 {
		stem = path.Dir(pattern[:at] + "x")
	}
	mention := regexp.MustCompile(`(?:^|[\s=/>'"])` + regexp.QuoteMeta(stem) + `(?:$|[\s/'";])`)
	// Touching a file in another top folder makes no stand-in for this one.
	top, _, _ := strings.Cut(stem, "/")
	standsIn := func(command string) bool {
		elsewhere := plainTouch.FindStringSubmatch(command)
		return placeholder.MatchString(command) && (elsewhere == nil || elsewhere[1] == top || top == ".")
	}
	for _, rule := range makefile.Rules {
		var all []string
		for _, reached := range makefile.Reach(rule.Target) {
			all = append(all, reached.Commands...)
		}
		if notGenerator.MatchString(rule.Target) || strings.Contains(rule.Target, "⟦") || strings.HasPrefix(rule.Target, "-") ||
			slices.ContainsFunc(all, compilesGo.MatchString) || slices.ContainsFunc(all, standsIn) ||
			!slices.ContainsFunc(all, func(command string) bool { return !makesNothing.MatchString(command) }) {
			continue
		}
		target := path.Clean(rule.Target)
		matches, _ := path.Match(pattern, target)
		switch {
		case matches || strings.HasPrefix(target, pattern+"/"):
			named = slices.Insert(named, 0, rule.Target)
		case stem != "." && slices.ContainsFunc(rule.Commands, mention.MatchString):
			named = append(named, rule.Target)
		case generatorish.MatchString(target):
			guessed = append(guessed, rule.Target)
		}
	}
	return named, guessed
}
