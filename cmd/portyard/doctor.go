package main

import (
	"cmp"
	"context"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/console"
	"github.com/portyard/portyard/internal/port/llm"
	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/internal/sandbox/platform"
	"github.com/portyard/portyard/internal/source"
)

func newDoctorCommand() *cobra.Command {
	var platforms []string
	var image string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can port, and say how to mend what is wrong",
		Long: `Check that this machine can port, and say how to mend what is wrong.

It starts a container, kills a process and crashes a program in it, and reaches Debian's mirror from it.
It builds no sandbox image, and exits with 1 if a check failed.`,
		Example: `  portyard doctor
  portyard doctor --platform alpine --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			specs, err := setupSpecs(platforms, nil, image)
			if err != nil {
				return err
			}
			checks := append(checkSandboxes(cmd, specs), checkKeyring(cmd), checkGit(), checkLLM(), checkStore(cmd))
			if image != "" || !slices.ContainsFunc(specs, func(spec sandbox.Spec) bool { return spec.Platform == platform.Debian }) {
				excuseDebian(checks)
			}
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
	if slices.ContainsFunc(checks, func(check sandbox.Check) bool {
		return check.State == sandbox.CheckFailed && (check.Name == "engine" || check.Name == "emulator")
	}) {
		return checks
	}
	for _, finding := range pool.Prove(cmd.Context()) {
		checks = append(checks, finding.Check())
	}
	return checks
}

// checkKeyring fetches the signed index that images and debian: sources both start from.
func checkKeyring(cmd *cobra.Command) sandbox.Check {
	ctx, cancel := context.WithTimeout(cmd.Context(), 30*time.Second)
	defer cancel()
	check := sandbox.Check{Name: "keyring", State: sandbox.CheckFailed}
	switch err := source.NewResolver(global.env.Sources).CheckDebian(ctx, platform.DebianSuite); {
	case err == nil:
		check.State, check.Detail = sandbox.CheckOK, "it verifies the mirror's index of Debian "+platform.DebianSuite
	case ctx.Err() != nil:
		check.Detail = "Debian's mirror does not answer: set http_proxy or PORTYARD_DEBIAN_MIRROR"
	default:
		check.Detail = err.Error()
	}
	return check
}

// excuseDebian is for images that can be had without Debian's archive.
func excuseDebian(checks []sandbox.Check) {
	for i, check := range checks {
		if check.State == sandbox.CheckFailed && (check.Name == "keyring" || check.Name == "network") {
			checks[i].State = sandbox.CheckWarning
		}
	}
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
