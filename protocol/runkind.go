package protocol

import "strings"

// RunKind says what a run is for. The zero value is a run of a list or a source.
type RunKind string

// The other kinds of run.
const (
	// KindShell proves the edits of `shell --save`.
	KindShell RunKind = "shell"
	// KindProbe is one build that a bisection or a report needs.
	KindProbe RunKind = "probe"
	// KindCheck is a run of a submitter, who is not trusted.
	KindCheck RunKind = "check"
)

// Aside reports whether runs of the kind stay off the record. They neither use cached results nor teach the
// cache, count against no node, and are in no history, "latest" or webhook.
func (k RunKind) Aside() bool { return k == KindProbe || k == KindCheck }

// submitterPrefix cannot start a node's name.
const submitterPrefix = "_submitter-"

// SubmitterSender returns what stands for a node's name in the subjects of a submitter.
func SubmitterSender(name string) string { return submitterPrefix + name }

// SubmitterOf is the reverse of SubmitterSender.
func SubmitterOf(sender string) (name string, ok bool) {
	name, ok = strings.CutPrefix(sender, submitterPrefix)
	return name, ok && CheckName("submitter", name) == nil
}
