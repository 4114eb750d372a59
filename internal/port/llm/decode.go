package llm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// Some servers put the opening tag in the prompt, so only the closing one is sure to be there.
	reasoningStart = regexp.MustCompile(`^<(think|thinking|thought|reasoning)>`)
	reasoningEnd   = regexp.MustCompile(`</(think|thinking|thought|reasoning)>`)
	objectStart    = regexp.MustCompile(`\{\s*"`)
)

// decode finds the object in a reply, past any reasoning or prose: the last that fits T among those
// in code fences, or among all if none is fenced.
func decode[T any](text string) (T, error) {
	var none T
	var problem error
	for _, object := range slices.Backward(objectsIn(withoutReasoning(text))) {
		var reply T
		// A misspelt field would otherwise be dropped in silence, and the edit with it.
		decoder := json.NewDecoder(strings.NewReader(object))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&reply)
		if err == nil {
			return reply, nil
		}
		problem = cmp.Or(problem, fmt.Errorf("its JSON does not fit the format: %w", err))
	}
	return none, cmp.Or(problem, errors.New("it holds no JSON object with a field"))
}

func withoutReasoning(text string) string {
	for {
		text = strings.TrimSpace(text)
		end := reasoningEnd.FindStringIndex(text)
		switch {
		case json.Valid([]byte(text)):
			return text
		case end != nil && (reasoningStart.MatchString(text) || !insideObject(text, end[0])):
			text = text[end[1]:]
		case reasoningStart.MatchString(text):
			return ""
		default:
			return text
		}
	}
}

// insideObject reports whether the place is within a valid object, where a tag is only text.
func insideObject(text string, place int) bool {
	for offset := 0; ; {
		start, end := nextObject(text[offset:])
		if start < 0 || offset+start > place {
			return false
		}
		if offset+end > place {
			return json.Valid([]byte(text[offset+start : offset+end]))
		}
		offset += end
	}
}

// objectsIn returns what looks like a top-level object, valid or not.
func objectsIn(text string) []string {
	var all, fenced []string
	fences := 0
	for start, end := nextObject(text); start >= 0; start, end = nextObject(text) {
		all = append(all, text[start:end])
		if fences += strings.Count(text[:start], "```"); fences%2 == 1 {
			fenced = append(fenced, text[start:end])
		}
		text = text[end:]
	}
	if len(fenced) > 0 {
		return fenced
	}
	return all
}

// nextObject finds the first brace that a string follows, and its match. An object that is never
// closed ends at a code fence, or with the text.
func nextObject(text string) (start, end int) {
	at := objectStart.FindStringIndex(text)
	if at == nil {
		return -1, -1
	}
	depth, quoted := 0, false
	for i := at[0]; i < len(text); i++ {
		switch c := text[i]; {
		case strings.HasPrefix(text[i:], "\n```"):
			return at[0], i
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && c == '{':
			depth++
		case !quoted && c == '}':
			if depth--; depth == 0 {
				return at[0], i + 1
			}
		}
	}
	return at[0], len(text)
}
