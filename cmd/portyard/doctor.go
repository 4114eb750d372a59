package main

import (
	"cmp"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/platform"
)

func newDoctorCommand() *cobra.Command {
	var platforms []string
	var image string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can port, and say how to mend what is wrong",
		Long: `Check that this machine can port, and say how to mend what is wrong.

It builds no image, and exits with 1 if a check failed.`,
		Example: `  portyard doctor
  portyard doctor --platform alpine --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			specs, err := setupSpecs(platforms, nil, image)
			if err != nil {
				return err
			}
			checks := append(checkSandboxes(cmd, specs), checkGit(), checkLLM(), checkStore(cmd))
			return printChecks(cmd, checks)
		},
	}
	cmd.Flags().StringSliceVar(&platforms, "platform", []string{string(platform.Default)}, "platforms to check")
	cmd.Flags().StringVar(&image, "image", "", "check your own riscv64 image")
	return cmd
}

func checkSandboxes(cmd *cobra.Command, specs []sandbox.Spec) []sandbox.Check {
	pool, err := localSandboxes(cmd)
	if err != nil {
		return []sandbox.Check{{Name: "settings", State: sandbox.CheckFailed, Detail: err.Error()}}
	}
	defer pool.Close()
	var checks []sandbox.Check
	for _, spec := range specs {
		for _, check := range pool.Diagnose(cmd.Context(), spec) {
			if !slices.Contains(checks, check) {
				checks = append(checks, check)
			}
		}
	}
	return checks
}

func checkGit() sandbox.Check {
	path, err := exec.LookPath("git")
	if err != nil {
		return sandbox.Check{Name: "git", State: sandbox.CheckWarning, Detail: "git is not installed, and git sources need it"}
	}
	return sandbox.Check{Name: "git", State: sandbox.CheckOK, Detail: path}
}

func checkLLM() sandbox.Check {
	if err := global.env.LLMErr; err != nil {
		return sandbox.Check{Name: "llm", State: sandbox.CheckFailed, Detail: err.Error()}
	}
	detail := "none is configured, so repairs use the rules alone"
	if models := llm.New(global.env.LLM).Models(llm.Fixer); len(models) > 0 {
		detail = strings.Join(models, ", ") + " (configured, not contacted)"
	}
	return sandbox.Check{Name: "llm", State: sandbox.CheckOK, Detail: detail}
}

func printChecks(cmd *cobra.Command, checks []sandbox.Check) error {
	code, rows := exitOK, [][]string{}
	for _, check := range checks {
		if check.State == sandbox.CheckFailed {
			code = exitFailed
		}
		rows = append(rows, []string{check.Name, check.State, check.Detail})
	}
	table := console.Table([]string{"CHECK", "STATE", "DETAIL"}, rows)
	return cmp.Or(printResult(cmd, map[string]any{"ok": code == exitOK, "checks": checks}, table), exitWith(code))
}
