package protocol

import "slices"

// OutputsInventory is the first file of a PASS's ObjectOutputs, and holds its Inventory.
const OutputsInventory = "inventory.json"

// Shipping is what a list entry says of its packages. Each field that is set replaces what is detected.
type Shipping struct {
	Name        string `json:"name,omitempty"`
	Version     string `json:"version,omitempty"`
	Maintainer  string `json:"maintainer,omitempty"`
	Description string `json:"description,omitempty"`
	License     string `json:"license,omitempty"`
}

// Contents sums up what a PASS would install. The Inventory has the details.
type Contents struct {
	Version int `json:"version"`
	// Problem is why it cannot be packaged, such as a failed install.
	Problem string `json:"problem,omitempty"`
	// Picked is set if the build installed no program or library, and its main ones were taken instead.
	Picked bool `json:"picked,omitempty"`
	// Files counts what it installs, and Wheels the wheels that it made.
	Files  int `json:"files"`
	Wheels int `json:"wheels,omitempty"`
	// Digest covers the paths and content of the files, and no time.
	Digest string `json:"digest,omitempty"`
	// ProjectVersion is what the project's own files state.
	ProjectVersion string `json:"project_version,omitempty"`
	// NameTaken is set if the distribution has a package of the entry's name, or of that with -dev.
	NameTaken bool `json:"name_taken,omitempty"`
	// Overwrites has one file of each of the distribution's packages that has a path in common with it.
	Overwrites []Owned `json:"overwrites,omitempty"`
	// Libraries are the sonames that it installs, and Links those that it needs from elsewhere.
	Libraries []string `json:"libraries,omitempty"`
	Links     []Link   `json:"links,omitempty"`
	// Interpreters are the distribution's packages that load its compiled modules.
	Interpreters []string `json:"interpreters,omitempty"`
	// Provides names its headers, libraries and pkg-config and CMake files, as Result.Missing does.
	Provides []string `json:"provides,omitempty"`
}

// CMakePackageSuffix follows the name of a CMake package in Contents.Provides.
const CMakePackageSuffix = " (CMake)"

// LinksTo reports whether it needs a shared library of another entry.
func (c Contents) LinksTo(entry string) bool {
	return slices.ContainsFunc(c.Links, func(link Link) bool { return link.Entry == entry })
}

// Owned is a file of a distribution's package.
type Owned struct {
	Path    string `json:"path"`
	Package string `json:"package"`
}

// Link is a shared library that installed files need.
type Link struct {
	Soname string `json:"soname"`
	// Package has it in the distribution, from version AtLeast on.
	Package string `json:"package,omitempty"`
	AtLeast string `json:"at_least,omitempty"`
	// Entry has it instead, and is one that the package depends on.
	Entry string `json:"entry,omitempty"`
}

// Inventory lists what a PASS would install, and whose code that is.
type Inventory struct {
	Version int           `json:"version"`
	Files   []ShippedFile `json:"files,omitempty"`
	// Wheels are paths in ObjectOutputs.
	Wheels []string `json:"wheels,omitempty"`
	// Notices is the text of the project's licence files.
	Notices    string      `json:"notices,omitempty"`
	Components []Component `json:"components,omitempty"`
}

// ShippedFile is a file or a symbolic link of a package.
type ShippedFile struct {
	// Path is relative to the root. From is the content's path in ObjectOutputs, and empty for a link.
	Path       string `json:"path"`
	From       string `json:"from,omitempty"`
	Link       string `json:"link,omitempty"`
	Executable bool   `json:"executable,omitempty"`
	// Dev marks what is needed only to build against the package.
	Dev bool `json:"dev,omitempty"`
}

// The values of Component.Kind.
const (
	ComponentGo     = "golang"
	ComponentCrate  = "cargo"
	ComponentSystem = "system"
)

// Component is another project's code that was compiled in.
type Component struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Notices string `json:"notices,omitempty"`
}

// Publishing says where and how a run's passes are published.
type Publishing struct {
	// Dir is the repository, and Key a private OpenPGP key's file. Both are absolute paths.
	Dir string `json:"dir"`
	Key string `json:"key,omitempty"`
	// Evidence is the least that a pass must have.
	Evidence Evidence `json:"evidence,omitempty"`
	// Keep is how many older versions of a package stay.
	Keep int `json:"keep"`
	// Maintainer stands in for an entry that names none.
	Maintainer string `json:"maintainer,omitempty"`
}
