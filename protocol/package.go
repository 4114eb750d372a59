package protocol

import "cmp"

// Platform is a distribution that packages are ported to.
type Platform string

// Target is the kind of machine that runs a job.
type Target string

// The targets.
const (
	TargetQEMU   Target = "qemu"
	TargetNative Target = "native"
)

// Package is one entry of a package list, with the list's defaults applied.
type Package struct {
	Name           string     `json:"name"`
	URL            string     `json:"url"`
	Ref            string     `json:"ref,omitempty"`
	SHA256         string     `json:"sha256,omitempty"`
	Lang           string     `json:"lang,omitempty"`
	Group          string     `json:"group,omitempty"`
	Tags           []string   `json:"tags,omitempty"`
	Expect         []string   `json:"expect,omitempty"`
	Platforms      []Platform `json:"platforms,omitempty"`
	Targets        []Target   `json:"targets,omitempty"`
	Optimize       bool       `json:"optimize,omitempty"`
	MaxAttempts    int        `json:"max_attempts,omitempty"`
	TimeoutSeconds int        `json:"timeout_seconds,omitempty"`
	// Depends names the entries whose packages it is built against.
	Depends []string `json:"depends,omitempty"`
	// Skip is the reason why the entry is parked.
	Skip string `json:"skip,omitempty"`
	// Recipe and Patches are the porter's own, and are tried first.
	Recipe  *Recipe `json:"recipe,omitempty"`
	Patches []Patch `json:"patches,omitempty"`
	// Test and KnownFailures are as in a Recipe. Test replaces the recipe's.
	Test          string   `json:"test,omitempty"`
	KnownFailures []string `json:"known_failures,omitempty"`
	// Workload is a shell command, run in the built tree, that is compared with the twin and that performance mode times.
	Workload string       `json:"workload,omitempty"`
	Requires Requirements `json:"requires,omitzero"`
	Shipping Shipping     `json:"shipping,omitzero"`
}

// Requirements is what a node must have to take a job.
type Requirements struct {
	MemoryMB   int      `json:"memory_mb,omitempty"`
	Extensions []string `json:"extensions,omitempty"`
}

// SourceKind is the form of a package's URL.
type SourceKind string

// The forms of source.
const (
	SourceGit     SourceKind = "git"
	SourceArchive SourceKind = "archive"
	SourceFolder  SourceKind = "folder"
	SourceDebian  SourceKind = "debian"
)

// Source is a package's source, pinned to one revision.
type Source struct {
	Kind SourceKind `json:"kind"`
	URL  string     `json:"url"`
	// Ref is the branch or tag that Revision was resolved from.
	Ref string `json:"ref,omitempty"`
	// Revision is a commit, an archive's SHA-256, or the hash of a folder's content.
	Revision string `json:"revision"`
	// Project stays the same from one release's URL to the next, and keys the recipe cache.
	Project string `json:"project"`
	// Commit is set for a folder that is a clean git checkout. Upstream is the project that it was cloned from.
	Commit   string `json:"commit,omitempty"`
	Upstream string `json:"upstream,omitempty"`
	// Untrusted marks a submitter's upload. Its build must write nothing that another job reads.
	Untrusted bool `json:"untrusted,omitempty"`
	// Filename is an archive's name.
	Filename string `json:"filename,omitempty"`
	// Object holds a local source, since a node never opens a submitter's path.
	Object *Object `json:"object,omitempty"`
}

// GitCommit returns the commit that the source is at, if it is at one.
func (s Source) GitCommit() string {
	if s.Kind == SourceGit {
		return s.Revision
	}
	return s.Commit
}

// CommitOrRevision returns what a person knows the source's version by.
func (s Source) CommitOrRevision() string { return cmp.Or(s.Commit, s.Revision) }

// Object names immutable content in the object store.
type Object struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}
