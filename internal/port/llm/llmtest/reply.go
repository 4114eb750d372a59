package llmtest

import (
	"encoding/json"
	"maps"
	"slices"
)

// Reply is one scripted response.
type Reply struct {
	status  int
	header  map[string]string
	body    string
	expect  []string
	hang    bool
	forever bool
}

// Say completes with the text.
func Say(text string) Reply { return completion(text, "stop") }

// JSON completes with the value's encoding.
func JSON(value any) Reply { return Say(encode(value)) }

// CutOff completes with text that ended at the token limit.
func CutOff(text string) Reply { return completion(text, "length") }

// Error responds with OpenAI's error object.
func Error(status int, message string) Reply {
	return Raw(status, encode(map[string]any{"error": map[string]any{"message": message}}))
}

// Raw responds with the body as it is.
func Raw(status int, body string) Reply { return Reply{status: status, body: body} }

// Hang never responds.
func Hang() Reply { return Reply{hang: true} }

// Expecting fails the test unless the request's last message holds each of the texts.
func (r Reply) Expecting(texts ...string) Reply {
	r.expect = slices.Concat(r.expect, texts)
	return r
}

// WithHeader adds a response header.
func (r Reply) WithHeader(name, value string) Reply {
	header := map[string]string{name: value}
	maps.Copy(header, r.header)
	r.header = header
	return r
}

// Forever answers every further request.
func (r Reply) Forever() Reply {
	r.forever = true
	return r
}

func completion(text, finish string) Reply {
	return Reply{body: encode(map[string]any{
		"object":  "chat.completion",
		"choices": []any{map[string]any{"finish_reason": finish, "message": map[string]any{"role": "assistant", "content": text}}},
		"usage":   map[string]any{"prompt_tokens": TokensIn, "completion_tokens": TokensOut, "total_tokens": TokensIn + TokensOut},
	})}
}

func encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}
