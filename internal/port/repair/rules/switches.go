package rules

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/port/buildsys"
	"github.com/portyard/portyard/protocol"
)

var negated = regexp.MustCompile(`(?i)(?:^|[_-])(?:no|disable|without|skip)(?:[_-]|sse|avx|simd|asm)`)

// turnOff returns the arguments that turn off the features whose names match.
func (b *failedBuild) turnOff(feature *regexp.Regexp) []string {
	var args []string
	for _, option := range buildsys.Options(b.tree, b.Recipe) {
		switch {
		case !feature.MatchString(option.Name):
		case negated.MatchString(option.Name):
			args = addNew(args, option.On)
		case option.Off != "":
			args = addNew(args, option.Off)
		}
	}
	return args
}

func (d *draft) with(args ...string) *draft {
	if d.from.system().OptionsToMake {
		return d.makeWith(args...)
	}
	return d.configureWith(args...)
}

var (
	x86Feature = regexp.MustCompile(`(?i)(?:^|[_-]|no|use)(?:s?sse[\d_.]*|avx\w*|mmx|simd|asm|assembly|assembler|x86|aes-?_?ni|popcnt|pclmul\w*|` +
		`fma|bmi\d?|intrinsics?|[ny]asm|native|march|cpuid|vectori[sz]\w+)(?:$|[_-])`)
	portableName = regexp.MustCompile(`(?i)(?:^|[_-])(?:portable|generic|scalar|pure_?c)(?:$|[_-])`)
	x86Tool      = regexp.MustCompile(`(?i)\b(?:[ny]asm|s?sse[\d.]*|avx2?|mmx|ASM_NASM)\b`)
)

func (b *failedBuild) isAboutX86() bool {
	causes := []protocol.Cause{protocol.CauseX86Flags, protocol.CauseIntrinsics, protocol.CauseAssembly, protocol.CauseUnsupportedArch}
	return slices.Contains(causes, b.Failure.Cause) || x86Tool.MatchString(b.Failure.Message)
}

// portableSwitch prefers the project's own way to build without x86 code.
func portableSwitch(b *failedBuild) []*draft {
	if !b.isAboutX86() {
		return nil
	}
	args := b.turnOff(x86Feature)
	for _, option := range buildsys.Options(b.tree, b.Recipe) {
		if portableName.MatchString(option.Name) && !negated.MatchString(option.Name) {
			args = addNew(args, option.On)
		}
	}
	return b.draft("Use the project's portable build: %s", strings.Join(args, " ")).with(args...).guess().only()
}

var advisedSwitch = regexp.MustCompile(`--(?:disable|without)-[a-z0-9][\w-]*|-D\w+=(?:OFF|false|disabled)`)

// optionNames are what options call a feature that an error names otherwise.
var optionNames = map[string]string{"kernel": `(?:kernel|kmod|(?:kernel[_-]?)?modules?)`}

// optionalFeature gives up a feature whose dependency no package provides.
func optionalFeature(b *failedBuild) []*draft {
	if b.Failure.Phase != protocol.PhaseConfigure {
		return nil
	}
	var drafts []*draft
	_, report, _ := strings.Cut(b.Output, strings.SplitN(b.Failure.Message, ":", 2)[0]+":")
	if advised := advisedSwitch.FindString(b.Failure.Message + report[:min(len(report), 600)]); advised != "" {
		drafts = append(drafts, b.draft("Configure with %s, as the error advises", advised).with(advised).guess())
	}
	for _, word := range messageWord.FindAllString(b.Failure.Message, 25) {
		word = strings.TrimPrefix(strings.TrimSuffix(strings.ToLower(word), ".h"), "lib")
		if len(word) < 3 || slices.Contains(commonWords, word) || strings.Contains(strings.ToLower(b.Name), word) {
			continue
		}
		if args := b.turnOff(featureNamed(word)); len(args) > 0 && len(drafts) < 3 {
			drafts = append(drafts, b.draft("Build without %s", word).with(args...).guess())
		}
	}
	var around []*draft
	for _, option := range addNew(first(b.optionsAround(b.missingModules()), 1), slices.Concat(b.optionsAbove(), first(b.optionsOverError(), 12))...) {
		if args := b.turnOff(regexp.MustCompile(`(?i)^` + strings.ReplaceAll(regexp.QuoteMeta(option), "_", "[_-]") + `$`)); len(args) > 0 {
			around = append(around, b.draft("Build without %s", option).with(args...).guess())
		}
	}
	return append(drafts, first(around, 4)...)
}

var (
	// plainPart is in the names of files of every kind, and so names no feature.
	plainPart = regexp.MustCompile(`^(?:src|main|core|utils?|common|base|tools?|programs?|apps?|cli|bin|shared|static|server|client|daemon|std|sys|linux|unix|have|use|with|enabled?|support)$`)
	pathPart  = regexp.MustCompile(`[a-z][a-z0-9]{2,}`)
)

// brokenFeature gives up an optional part whose own files or #if blocks do not compile, or need a header that no package has.
func brokenFeature(b *failedBuild) (drafts []*draft) {
	cited := located.FindStringSubmatch(b.Failure.Message)
	if b.Failure.Phase != protocol.PhaseBuild || cited == nil || b.realBug() != nil {
		return nil
	}
	file := b.locate(cited[1])
	var names []string
	if !b.isAboutX86() {
		names = append(captures(missingHeader, b.Failure.Message), strings.TrimSuffix(file, path.Ext(file)))
	}
	for _, s := range b.siteAt(cited[1], cited[2], "") {
		for _, macro := range macrosAround(parseC(b.tree.Read(file)), s.line) {
			if macro.defined {
				names = append(names, macro.name)
			}
		}
	}
	for _, word := range addNew(nil, pathPart.FindAllString(strings.ToLower(strings.Join(names, " ")), 12)...) {
		// What bears the project's name, or that of a program which it makes, is no option.
		isProduct := func(name string) bool { return strings.Contains(strings.ToLower(name), word) }
		if plainPart.MatchString(word) || slices.Contains(commonWords, word) || isProduct(b.Name) || slices.ContainsFunc(b.Survey.Outputs, isProduct) {
			continue
		}
		if args := b.turnOff(featureNamed(word)); len(args) > 0 {
			d := b.draft("Build without %s", word).with(args...).guess().
				concede("built without %s (%s), since %s does not compile", word, strings.Join(args, " "), cmp.Or(file, cited[1]))
			d.Blind = true
			drafts = append(drafts, d)
		}
	}
	return first(drafts, 2)
}

func featureNamed(word string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:^|[_-])(?:lib)?` + cmp.Or(optionNames[word], regexp.QuoteMeta(strings.TrimPrefix(word, "lib"))) + `$`)
}
