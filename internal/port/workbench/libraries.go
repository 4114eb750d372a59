package workbench

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/portyard/portyard/internal/base/shellword"
	"github.com/portyard/portyard/internal/port/verify"
	"github.com/portyard/portyard/internal/sandbox"
)

// stepsMark dates the first step, which comes after the distribution's packages are installed.
const stepsMark = "/tmp/.portyard-steps-start"

// libraryScript copies the libraries of some names that no package brought: those that a step put
// anywhere, and those in the folders that distributions leave alone. It exits 0 if there were any.
const libraryScript = `mkdir -p %[2]s
find / %[3]s -xdev \( -path %[2]s -o -path '%[3]s/scratch-*' -o -path /proc -o -path /sys -o -path /usr/share -o -path /usr/include \
    -o -path /usr/lib/portyard -o -path /var/lib -o -name .cache \) -prune \
  -o ! -type d \( %[4]s \) \( -path '/usr/local/*' -o -path '/opt/*' -o -cnewer %[1]s \) -exec cp -pL --parents {} %[2]s \; -print | grep .
`

// inspect reads the outputs, to which it adds each library that they need and the distribution lacks.
func (b *Build) inspect(ctx context.Context) (err error) {
	var sought []string
	for _, supply := range b.Supplies {
		sought = append(sought, supply.Result.Contents.Libraries...)
	}
	for {
		if err := b.Box.Pull(ctx); err != nil {
			return err
		}
		for _, folder := range b.folders() {
			if err := b.checkFolder(folder.Local); err != nil {
				return err
			}
		}
		if b.Outputs, err = verify.Inspect(ctx, b.baseline, b.Expect, b.folders()...); err != nil {
			return err
		}
		var tests []string
		for _, name := range b.Outputs.NeededElsewhere() {
			if !slices.Contains(sought, name) {
				sought, tests = append(sought, name), append(tests, "-o", "-name", name)
			}
		}
		if len(tests) == 0 {
			return nil
		}
		script := fmt.Sprintf(libraryScript, stepsMark, b.system().InBox, sandbox.Workspace, shellword.Join(tests[1:]...))
		if exit, err := b.Box.Exec(ctx, sandbox.Command{Script: script, Output: io.Discard}); err != nil || exit.Code != 0 {
			return err
		}
	}
}
