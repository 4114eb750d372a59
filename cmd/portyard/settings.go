package main

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/home"
)

// neverFromEnvironment are flags that choose an action or destroy something, in any command.
var neverFromEnvironment = []string{"help", "version", "resume", "force", "yes", "all", "save", "home"}

const commandLineOnlyKey = "portyard-command-line-only"

// commandLineOnly keeps flags from being set by their PORTYARD_* variables.
func commandLineOnly(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		_ = flags.SetAnnotation(name, commandLineOnlyKey, []string{"true"}) // It fails only for an unknown flag.
	}
}

// variableOf returns the variable that sets a flag, or "" if none does.
func variableOf(flag *pflag.Flag) string {
	if flag.Annotations[commandLineOnlyKey] != nil || slices.Contains(neverFromEnvironment, flag.Name) {
		return ""
	}
	return "PORTYARD_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// setFlagsFromEnvironment gives each flag that the command line left out the value of its variable:
// PORTYARD_MAX_ATTEMPTS for --max-attempts, else Atesor's variable of the same meaning.
func setFlagsFromEnvironment(flags *pflag.FlagSet) error {
	var problems []error
	flags.VisitAll(func(flag *pflag.Flag) {
		own := variableOf(flag)
		if flag.Changed || own == "" {
			return
		}
		for _, variable := range append([]string{own}, home.AtesorVariables[own]...) {
			value := strings.TrimSpace(os.Getenv(variable))
			if value == "" || (flag.Name == "platform" && value == "auto") {
				continue
			}
			if flag.Value.Type() == "bool" {
				value = cmp.Or(boolWords[strings.ToLower(value)], strings.ToLower(value))
			}
			if err := flags.Set(flag.Name, value); err != nil {
				problems = append(problems, usage.Errorf("%s: %w", variable, err))
			}
			return
		}
	})
	return errors.Join(problems...)
}

// boolWords are the spellings of a boolean that a variable may have beyond those of a flag.
var boolWords = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}
