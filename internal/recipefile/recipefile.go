// Package recipefile turns a recipe as a person writes it into one as nodes take it.
package recipefile

import (
	"errors"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// TakeTestSteps makes the steps of phase "test" the recipe's test command.
func TakeTestSteps(recipe *protocol.Recipe) error {
	var commands []string
	recipe.Steps = slices.DeleteFunc(recipe.Steps, func(step protocol.Step) bool {
		if step.Phase == "test" {
			commands = append(commands, step.Command)
		}
		return step.Phase == "test"
	})
	switch {
	case len(commands) == 0:
	case recipe.Test != "":
		return errors.New(`it has both "test" and a step of phase test: keep one`)
	default:
		recipe.Test = strings.Join(commands, "\n")
	}
	return nil
}
