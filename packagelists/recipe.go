package packagelists

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/portyard/portyard/internal/base/fileutil"
	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/recipefile"
	"github.com/portyard/portyard/protocol"
)

const (
	maxAttachmentBytes = 4 << 20
	maxAttachedBytes   = 256 << 20
)

var (
	diffStart = regexp.MustCompile(`(?m)^(?:diff --git |--- .*\n\+\+\+ )`)
	phases    = []protocol.Phase{protocol.PhasePrepare, protocol.PhaseConfigure, protocol.PhaseBuild, protocol.PhaseInstall}
)

// readRecipe takes a recipe, or the path of a file that holds one, alone or under "recipe".
func (b *builder) readRecipe(value json.RawMessage) (*protocol.Recipe, error) {
	data := []byte(inlineJSON(value))
	if path, err := asText(data); err == nil {
		if path == "" {
			return nil, nil
		}
		if data, err = b.readAttachment(path); err != nil {
			return nil, err
		}
		data = []byte(decode(data))
	}
	var outer struct {
		Version int             `json:"version"`
		Recipe  json.RawMessage `json:"recipe"`
	}
	if json.Unmarshal(data, &outer) == nil && outer.Recipe != nil {
		data = outer.Recipe
	}
	if err := protocol.CheckVersion("the recipe", outer.Version); err != nil {
		return nil, err
	}
	recipe := &protocol.Recipe{Version: protocol.Version}
	if err := decodeStrictly(data, recipe); err != nil {
		return nil, err
	}
	if recipe.Dir != "" && !filepath.IsLocal(recipe.Dir) {
		return nil, fmt.Errorf("dir %q lies outside the source", recipe.Dir)
	}
	if err := recipefile.TakeTestSteps(recipe); err != nil {
		return nil, err
	}
	for i := range recipe.Steps {
		step := &recipe.Steps[i]
		if step.Phase = cmp.Or(step.Phase, protocol.PhaseBuild); !slices.Contains(phases, step.Phase) || strings.TrimSpace(step.Command) == "" {
			return nil, fmt.Errorf("step %d needs a command, and one of the phases %v or test", i+1, phases)
		}
	}
	return recipe, protocol.CheckVersion("the recipe", recipe.Version)
}

// readPatches takes paths, diffs, and objects with a title and a diff.
func (b *builder) readPatches(value json.RawMessage) ([]protocol.Patch, error) {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		items = []json.RawMessage{value}
		if text, err := asText(value); err == nil && !diffStart.MatchString(text) {
			items = nil
			for _, path := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",;|\n", r) }) {
				items = append(items, textValue(path))
			}
		}
	}
	var patches []protocol.Patch
	for i, item := range items {
		patch, err := b.readPatch(item)
		if err != nil {
			return nil, err
		}
		patch.Title, patch.Origin = cmp.Or(patch.Title, fmt.Sprint("Patch ", i+1)), cmp.Or(patch.Origin, protocol.OriginPerson)
		if !diffStart.MatchString(patch.Diff) {
			return nil, fmt.Errorf("%q is not a unified diff", patch.Title)
		}
		if !strings.HasSuffix(patch.Diff, "\n") {
			patch.Diff += "\n"
		}
		patches = append(patches, patch)
	}
	return patches, nil
}

func (b *builder) readPatch(item json.RawMessage) (patch protocol.Patch, err error) {
	var text string
	if json.Unmarshal(item, &text) != nil {
		err = decodeStrictly(item, &patch)
		return patch, err
	}
	if strings.Contains(text, "\n") {
		return protocol.Patch{Diff: text}, nil
	}
	path := trim(text)
	data, err := b.readAttachment(path)
	title := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	return protocol.Patch{Title: title, Diff: string(plain.DecodeBOM(data))}, err
}

func (b *builder) readAttachment(path string) ([]byte, error) {
	path = fileutil.Absolute(b.dir, path)
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	case !info.Mode().IsRegular() || info.Size() > maxAttachmentBytes:
		return nil, fmt.Errorf("%s must be a file of at most %d MiB", path, maxAttachmentBytes>>20)
	case b.attached > maxAttachedBytes:
		return nil, fmt.Errorf("the list's recipes and patches exceed %d MiB", maxAttachedBytes>>20)
	}
	data, err := readHead(path, maxAttachmentBytes)
	b.attached += len(data)
	return data, err
}

func decodeStrictly(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(mistyped.Field, "it"), mistyped.Value)
	} else if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}
