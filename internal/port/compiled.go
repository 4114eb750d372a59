package port

import (
	"crypto/rand"

	"github.com/portyard/portyard/internal/sandbox"
	"github.com/portyard/portyard/protocol"
)

// compileCacheOf names the compile cache of a job. A submitter chooses its upload's project, and so may
// neither write that project's cache nor read it. A replay has none, and --force starts it anew.
func compileCacheOf(job protocol.Job) sandbox.CompileCache {
	if job.Source.Untrusted || job.Source.Project == "" || job.IsReplay() {
		return sandbox.CompileCache{}
	}
	return sandbox.CompileCache{Project: job.Source.Project + " " + job.Package.Name, Writer: rand.Text(), Fresh: job.Options.Force}
}
