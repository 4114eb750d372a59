package web

import (
	"encoding/json"

	"github.com/portyard/portyard/internal/port/recipe"
	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

// zipFile is streamed, and left out of exported sites.
const zipFile = "package.zip"

// download is a file that is rendered from a job's result.
type download struct {
	Name    string
	content func(report.Port) []byte
}

func downloadsOf(port report.Port) []download {
	var files []download
	if _, stored := port.Job.Objects[protocol.ObjectOutputs]; stored && port.Built() {
		files = append(files, download{Name: zipFile})
	}
	if port.Result.Recipe == nil {
		return files
	}
	files = append(files,
		download{"recipe.json", func(port report.Port) []byte {
			text, _ := json.MarshalIndent(report.RecipeFile(port), "", "  ") // plain data always encodes
			return append(text, '\n')
		}},
		download{"build.sh", func(port report.Port) []byte { return []byte(recipe.Standalone(port.Result)) }},
		download{"guide.md", report.Guide})
	if len(port.Result.Recipe.Patches) > 0 {
		files = append(files, download{"patches.mbox", func(port report.Port) (series []byte) {
			for _, mail := range report.PatchSeries(port, report.DefaultAuthor) {
				series = append(series, mail.Content...)
			}
			return series
		}})
	}
	return files
}
