package packagelists

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/protocol"
)

// field is one setting of an entry, from any format.
type field struct {
	name  string
	line  int
	value json.RawMessage
}

var (
	fieldNames = []string{
		"name", "url", "ref", "sha256", "lang", "group", "tags", "expect", "platforms", "targets", "optimize",
		"max_attempts", "timeout_seconds", "skip", "recipe", "patches", "workload", "requires", "memory_mb", "extensions",
		"ships_as", "version", "maintainer", "description", "license",
		"test", "known_failures", "depends",
	}
	fieldAliases = map[string]string{
		"package": "name", "package_name": "name", "source": "url", "repo": "url", "repository": "url", "repo_url": "url",
		"source_url": "url", "language": "lang", "tag": "tags", "platform": "platforms", "target": "targets", "sha_256": "sha256",
		"licence": "license", "depends_on": "depends",
	}
	wholeNumber = regexp.MustCompile(`^(\d+)(?:[.,]0{1,2})?$`)
)

// fieldName returns the field that a key or a column heading means, or the empty string.
func fieldName(heading string) string {
	name := strings.Join(strings.FieldsFunc(strings.ToLower(heading), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "_")
	if slices.Contains(fieldNames, name) {
		return name
	}
	return fieldAliases[name]
}

func textValue(text string) json.RawMessage {
	value, _ := json.Marshal(text)
	return value
}

func (b *builder) apply(pkg *protocol.Package, fields []field) {
	for _, f := range fields {
		if _, notBool := asBool(f.value); f.name == "test" && notBool == nil {
			// A shell would run "true" as a test that always passes.
			b.warn(f.line, `test: %s is ignored: give a shell command such as "make check"`, f.value)
		} else if _, isShipping := shippingFields[f.name]; isShipping {
			b.setShipping(&pkg.Shipping, f.name, f.line, f.value)
		} else if err := b.set(pkg, f.name, f.value); err != nil {
			b.fail(f.line, "%s: %v", f.name, err)
		}
	}
}

func (b *builder) set(pkg *protocol.Package, name string, value json.RawMessage) (err error) {
	switch name {
	case "name":
		pkg.Name, err = asLine(value)
		if pkg.Name != "" && (!namePattern.MatchString(pkg.Name) || len(pkg.Name) > maxNameLength) {
			err = fmt.Errorf("%q is not safe in a path: use up to %d letters, digits and . _ + -, as in %q", pkg.Name, maxNameLength, safeName(pkg.Name))
		}
	case "url":
		pkg.URL, err = asLine(value)
	case "ref":
		pkg.Ref, err = asLine(value)
	case "sha256":
		pkg.SHA256, err = asLine(value)
		pkg.SHA256 = strings.TrimPrefix(strings.ToLower(pkg.SHA256), "sha256:")
	case "lang":
		pkg.Lang, err = asLine(value)
		pkg.Lang = normalLang(pkg.Lang)
	case "group":
		pkg.Group, err = asLine(value)
	case "tags":
		pkg.Tags, err = asWords(value)
	case "depends":
		pkg.Depends, err = asEach(value, func(name string) (string, error) { return trim(name), nil })
	case "expect":
		pkg.Expect, err = asEach(value, asGlob)
	case "platforms":
		pkg.Platforms, err = asEach(value, asPlatform)
	case "targets":
		pkg.Targets, err = asEach(value, asTarget)
	case "optimize":
		pkg.Optimize, err = asBool(value)
	case "max_attempts":
		pkg.MaxAttempts, err = asCount(value)
	case "timeout_seconds":
		pkg.TimeoutSeconds, err = asCount(value)
	case "skip":
		pkg.Skip, err = asReason(value)
	case "workload":
		pkg.Workload, err = asText(value)
	case "test":
		pkg.Test, err = asText(value)
	case "known_failures":
		pkg.KnownFailures, err = asTestNames(value)
	case "memory_mb":
		pkg.Requires.MemoryMB, err = asCount(value)
	case "extensions":
		pkg.Requires.Extensions, err = asEach(value, func(word string) (string, error) { return strings.ToLower(word), nil })
	case "requires":
		err = b.setRequires(pkg, value)
	case "recipe":
		pkg.Recipe, err = b.readRecipe(value)
	case "patches":
		pkg.Patches, err = b.readPatches(value)
	}
	return err
}

func (b *builder) setRequires(pkg *protocol.Package, value json.RawMessage) error {
	var needs map[string]json.RawMessage
	if json.Unmarshal(inlineJSON(value), &needs) != nil {
		return errors.New(`must be an object, as in {"memory_mb": 4096, "extensions": ["v"]}`)
	}
	for key, need := range needs {
		if key != "memory_mb" && key != "extensions" {
			return fmt.Errorf("knows memory_mb and extensions, not %q", key)
		}
		if err := b.set(pkg, key, need); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

// inlineJSON unwraps an object that a table's cell holds as text.
func inlineJSON(value json.RawMessage) json.RawMessage {
	if text, err := asText(value); err == nil && strings.HasPrefix(text, "{") {
		return json.RawMessage(text)
	}
	return value
}

// asText also takes a number or a boolean as it is written, so that a ref of 1.10 stays 1.10.
func asText(value json.RawMessage) (string, error) {
	if value[0] == '{' || value[0] == '[' {
		return "", errors.New("must be text, not a list or an object")
	}
	text := string(value)
	if value[0] == '"' {
		if err := json.Unmarshal(value, &text); err != nil {
			return "", err
		}
	}
	return trim(text), nil
}

// trim also removes the invisible characters that come along when text is pasted from a page.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

func asLine(value json.RawMessage) (string, error) {
	text, err := asText(value)
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("holds a line break or a control character")
	}
	if strings.ContainsRune(text, unicode.ReplacementChar) {
		return "", errors.New("is not UTF-8 text: save the list as UTF-8")
	}
	return text, err
}

// asWords takes a list, or text whose items are separated by commas, semicolons, bars or spaces.
func asWords(value json.RawMessage) ([]string, error) {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		text, err := asText(value)
		return strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) || strings.ContainsRune(",;|", r) }), err
	}
	var words []string
	for _, item := range items {
		word, err := asLine(item)
		if err != nil {
			return nil, err
		}
		if word != "" && string(item) != "null" {
			words = append(words, word)
		}
	}
	return words, nil
}

func asEach[T comparable](value json.RawMessage, convert func(string) (T, error)) ([]T, error) {
	const maxItems = 1000
	words, err := asWords(value)
	if len(words) > maxItems {
		return nil, fmt.Errorf("has more than %d items", maxItems)
	}
	var items []T
	for _, word := range words {
		item, err := convert(word)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items, err
}

// asTestNames takes a list, or text with semicolons, bars, commas or line breaks between names, which may hold spaces.
func asTestNames(value json.RawMessage) ([]string, error) {
	if text, err := asText(value); err == nil {
		value, _ = json.Marshal(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",;|\r\n", r) }))
	}
	return asEach(value, func(name string) (string, error) { return name, nil })
}

func asGlob(word string) (string, error) {
	if _, err := path.Match(word, ""); err != nil {
		return "", fmt.Errorf("%q is not a valid glob", word)
	}
	return word, nil
}

func asPlatform(word string) (protocol.Platform, error) {
	profile, err := platform.Lookup(strings.ToLower(word))
	if err != nil {
		return "", err
	}
	return profile.Name, nil
}

func asTarget(word string) (protocol.Target, error) {
	if target := protocol.Target(strings.ToLower(word)); target == protocol.TargetQEMU || target == protocol.TargetNative {
		return target, nil
	}
	return "", fmt.Errorf("must be qemu or native, not %q", word)
}

func asBool(value json.RawMessage) (bool, error) {
	switch text, _ := asText(value); strings.ToLower(text) {
	case "true", "yes", "y", "1", "x":
		return true, nil
	case "false", "no", "n", "0":
		return false, nil
	}
	return false, fmt.Errorf("must be true or false, not %s", value)
}

// asCount refuses 1,800 and 1.800, which mean different numbers in different countries.
func asCount(value json.RawMessage) (int, error) {
	text, _ := asText(value)
	if m := wholeNumber.FindStringSubmatch(text); m != nil {
		if n, err := strconv.Atoi(m[1]); err == nil && n > 0 && n <= math.MaxInt32 {
			return n, nil
		}
	}
	return 0, fmt.Errorf("must be a whole number above zero, without separators or a unit, not %s", value)
}

func asReason(value json.RawMessage) (string, error) {
	if parked, err := asBool(value); err == nil {
		if parked {
			return "parked in the list", nil
		}
		return "", nil
	}
	text, err := asText(value)
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " "), err
}

func normalLang(lang string) string {
	switch lang = strings.ToLower(lang); lang {
	case "c++", "cxx":
		return "cpp"
	case "golang":
		return "go"
	}
	return lang
}
