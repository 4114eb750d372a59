// Package recipe checks a recipe and writes it as shell scripts. It runs nothing.
package recipe

import "path"

// StageDir is $STAGE, relative to the workspace.
const StageDir = "stage"

// SourceDir is where a package's source lies, relative to the workspace. Atesor's plans name this path.
func SourceDir(name string) string { return path.Join("repos", name) }
