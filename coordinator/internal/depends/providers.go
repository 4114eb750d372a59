package depends

import (
	"fmt"
	"slices"
	"strings"

	"github.com/portyard/portyard/protocol"
)

// Providers maps what a build can lack, in the words of Contents.Provides, to the entries that install it.
type Providers map[string][]string

// Add notes what an entry installs.
func (p Providers) Add(entry string, provides []string) {
	for _, name := range provides {
		if name = strings.ToLower(name); !slices.Contains(p[name], entry) {
			p[name] = append(p[name], entry)
		}
	}
}

// Explain says which entry has what a failed job lacks, or that none has. Depends are the job's own.
func (p Providers) Explain(record *protocol.JobRecord, depends []string) string {
	for _, name := range record.Missing {
		entries := slices.DeleteFunc(slices.Sorted(slices.Values(p[strings.ToLower(name)])), func(entry string) bool { return entry == record.Name })
		if at := slices.IndexFunc(entries, func(entry string) bool { return slices.Contains(depends, entry) }); at >= 0 {
			return fmt.Sprintf("%s installs %s, but not where this build looks", entries[at], name)
		} else if len(entries) > 0 {
			return fmt.Sprintf("the entry %s provides %s: add it to `depends`", strings.Join(entries[:min(len(entries), 3)], " or "), name)
		}
	}
	return fmt.Sprintf("no %s package and no entry that passed provides %s", record.Platform, record.Missing[0])
}
