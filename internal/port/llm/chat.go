package llm

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sashabaranov/go-openai"
)

// corrections is how often a bad reply is sent back.
const corrections = 2

// ErrBadReply means that the model answered, but never acceptably.
var ErrBadReply = errors.New("the model gave no acceptable reply")

// Chat is one conversation in one role. It is not safe for concurrent use.
type Chat struct {
	job      *Job
	role     Role
	model    string
	messages []openai.ChatCompletionMessage
}

// Chat starts a conversation. The instructions must describe the JSON object to reply with.
func (j *Job) Chat(role Role, instructions string) *Chat {
	chat := &Chat{job: j, role: role, model: j.Model(role)}
	chat.add(openai.ChatMessageRoleSystem, instructions)
	return chat
}

// Model names the model that answered last.
func (c *Chat) Model() string { return c.model }

func (c *Chat) add(role, text string) {
	if c.job != nil {
		text = c.job.client.redact(text, shortestSecretInText)
	}
	c.messages = append(c.messages, openai.ChatCompletionMessage{Role: role, Content: text})
}

// Ask sends the prompt and decodes the reply's JSON object into a T. A reply that is cut off,
// malformed or refused by check, which may be nil, goes back to the model with the reason.
//
// The error is ErrBadReply, ctx's, or one with the cause llm-unavailable or budget-exhausted.
func Ask[T any](ctx context.Context, chat *Chat, prompt string, check func(T) error) (T, error) {
	var none T
	var problem error
	for range 1 + corrections {
		chat.add(openai.ChatMessageRoleUser, prompt)
		answer, err := chat.job.complete(ctx, chat.role, chat.messages)
		if err != nil {
			chat.messages = chat.messages[:len(chat.messages)-1]
			return none, err
		}
		chat.model = answer.model
		var reply T
		if reply, problem = decode[T](answer.text); answer.cutOff {
			// Sending the fragment back would cost its tokens on every later turn.
			answer.text, problem = "", errors.New("it was cut off at the token limit, so make it shorter")
		}
		chat.add(openai.ChatMessageRoleAssistant, cmp.Or(answer.text, "(cut off)"))
		if problem == nil && check != nil {
			problem = check(reply)
		}
		if problem == nil {
			return reply, nil
		}
		prompt = fmt.Sprintf("That reply was refused: %v\nReply again with one JSON object and nothing else.", problem)
	}
	return none, fmt.Errorf("%w: %s", ErrBadReply, problem.Error())
}
