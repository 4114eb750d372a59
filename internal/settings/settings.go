// Package settings holds what the environment says about sandboxes, sources, models and tuning. A program reads it
// once, and hands it to the nodes, which hand the parts on.
package settings

import (
	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/port/optimize"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/source"
)

// Settings keeps each part's error beside it, so that a bad setting stops only the commands that use that part.
type Settings struct {
	Sandbox    sandbox.Config
	SandboxErr error
	LLM        llm.Config
	LLMErr     error
	Sources    source.Config
	Optimize   optimize.Settings
}

// FromEnv reads the environment.
func FromEnv() *Settings {
	s := &Settings{Sources: source.ConfigFromEnv(), Optimize: optimize.SettingsFromEnv()}
	s.Sandbox, s.SandboxErr = sandbox.ConfigFromEnv()
	s.LLM, s.LLMErr = llm.ConfigFromEnv()
	return s
}

// OrFromEnv reads the environment if s is nil, as it is in a node's config that another module wrote.
func (s *Settings) OrFromEnv() *Settings {
	if s == nil {
		return FromEnv()
	}
	return s
}
