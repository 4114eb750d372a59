package main

import (
	"cmp"
	"encoding/json"
	"os"

	"github.com/spf13/cobra"

	"github.com/portyard/portyard/internal/base/plain"
	"github.com/portyard/portyard/internal/base/usage"
	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/recipefile"
	"github.com/portyard/portyard/internal/source"
	"github.com/portyard/portyard/packagelists"
	"github.com/portyard/portyard/protocol"
)

func newReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay RECIPE [SOURCE]",
		Short: "Repeat a port from its recipe.json",
		Long: "Repeat a port from its recipe.json: the pinned source and the recipe as it stands, with no cache and no repairs.\n" +
			"SOURCE replaces the pinned source. It takes the flags of run, and exits as run does.",
		Example: "  portyard replay recipe.json\n  portyard replay recipe.json ./my-checkout --target native",
		Args:    cobra.RangeArgs(1, 2),
	}
	flags, wait := addRunFlags(cmd), addWaitFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := flags.settings()
		if err != nil {
			return err
		}
		file, err := readRecipeFile(args[0])
		if err != nil {
			return err
		}
		pkg, err := packageToReplay(cmd, file, cmp.Or(args[1:]...))
		if err != nil {
			return err
		}
		if len(settings.Platforms) == 0 && file.Platform != "" {
			settings.Platforms = []protocol.Platform{file.Platform}
		}
		if len(settings.Targets) == 0 && file.Target != "" {
			settings.Targets = []protocol.Target{file.Target}
		}
		options := &settings.Options
		options.Force, options.NoRepair, options.NoLLM = true, true, true
		options.ISA, options.Image = cmp.Or(options.ISA, file.ISA), cmp.Or(options.Image, file.Image)
		pkg.Depends = file.Depends
		settings.Name, settings.DependsFrom = "replay-"+pkg.Name, pkg.DependsFrom(file.Run)
		return startRun(cmd, wait, protocol.Submission{RunSettings: settings, Packages: []protocol.Package{pkg}})
	}
	return cmd
}

// readRecipeFile reads recipe.json, or a bare recipe.
func readRecipeFile(path string) (protocol.RecipeFile, error) {
	var file protocol.RecipeFile
	data, err := os.ReadFile(path)
	if err != nil {
		return file, usage.Errorf("%w; `portyard fetch RUN PKG` writes a port's recipe.json", err)
	}
	data = plain.DecodeBOM(data)
	if err = json.Unmarshal(data, &file); err == nil && len(file.Recipe.Steps) == 0 {
		err = json.Unmarshal(data, &file.Recipe)
	}
	err = cmp.Or(err, recipefile.TakeTestSteps(&file.Recipe))
	if err := cmp.Or(err, protocol.CheckVersion("it", file.Version), recipe.Check(file.Recipe)); err != nil {
		return file, usage.Errorf("%s is no usable recipe.json: %w", path, err)
	}
	return file, nil
}

func packageToReplay(cmd *cobra.Command, file protocol.RecipeFile, otherSource string) (protocol.Package, error) {
	pkg := pinnedPackage(file.Name, file.Source)
	switch {
	case otherSource != "":
		other, err := packagelists.FromSource(otherSource)
		if err != nil {
			return pkg, usage.Mark(err)
		}
		pkg = other
		pkg.Name = cmp.Or(file.Name, other.Name)
	case pkg.URL == "":
		return pkg, usage.Errorf("the recipe names no source: give one after it")
	case file.Source.Kind == protocol.SourceFolder:
		// A folder has no history, so its revision can be checked but not chosen.
		now, err := source.NewResolver(global.env.Sources).Resolve(cmd.Context(), pkg)
		if err == nil && now.Source.Revision != file.Source.Revision {
			return pkg, usage.Errorf("%s has changed since the port: to replay on it anyway, name it after the recipe", pkg.URL)
		}
	}
	pkg.Recipe, pkg.Expect = &file.Recipe, file.Expect
	return pkg, nil
}

// pinnedPackage returns a list entry that resolves to the same revision again.
func pinnedPackage(name string, pinned protocol.Source) protocol.Package {
	pkg := protocol.Package{Name: name, URL: pinned.URL}
	switch pinned.Kind {
	case protocol.SourceGit:
		pkg.Ref = pinned.Revision
	case protocol.SourceArchive, protocol.SourceDebian:
		pkg.SHA256 = pinned.Revision
	}
	return pkg
}
