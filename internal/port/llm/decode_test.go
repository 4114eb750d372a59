package llm

import (
	"encoding/json"
	"strings"
	"testing"
)

type worded struct {
	Word string `json:"word"`
}

func TestDecodeTakesTheAnswer(t *testing.T) {
	const yes, no = `{"word":"yes"}`, `{"word":"no"}`
	for text, want := range map[string]string{
		"<thought>try " + no + "</thought>" + yes:           "yes",
		"a draft: " + no + "</think>" + yes:                 "yes",
		no + " or not</think>" + yes:                        "yes",
		"int a[1] = {};\n```json\n" + yes + "\n```":         "yes",
		"like {\"a\", 0}, so\n```\n" + yes + "\n```\n" + no: "yes",
		"puts({\"a\n```json\n" + yes + "\n```":              "yes",
		"First " + no + ", but no: " + yes + " {\"a\", 0}":  "yes",
		`Here: {"word":"</think> } {"}`:                     "</think> } {",
		"<think>perhaps " + no:                              "",
		"<think>perhaps " + no + "</think>":                 "",
		`{"outer": ` + no + `}`:                             "",
		`{"outer": oops, "inner": ` + no:                    "",
		"{}":                                                "",
	} {
		if got, err := decode[worded](text); got.Word != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", text, got.Word, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(`try {"word":"no"} {"a", 0} {`, "yes")
	f.Add("```json\n{\"", "</think>```\n}")
	f.Fuzz(func(t *testing.T, reasoning, word string) {
		_, _ = decode[worded](reasoning)
		word = strings.ToValidUTF8(word, "")
		object, _ := json.Marshal(worded{word})
		reasoning = strings.ReplaceAll(reasoning, "</", "")
		for _, text := range []string{string(object), "<think>" + reasoning + "</think>\n```json\n" + string(object) + "\n```"} {
			if got, err := decode[worded](text); got.Word != word || err != nil {
				t.Errorf("%q: got %q, %v", text, got.Word, err)
			}
		}
	})
}
