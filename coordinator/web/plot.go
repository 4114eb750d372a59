package web

import (
	"cmp"
	"context"
	"math"

	"github.com/portyard/portyard/internal/report"
	"github.com/portyard/portyard/protocol"
)

// plot is one core's tunes, as intervals on an axis of time ratios.
type plot struct {
	*protocol.Optimization
	Job   string
	Tunes []tune
	// Low and High are the ratios at the ends of the axis.
	Low, High float64
}

// tune has its interval's places on the axis, which is plotWidth long with 1 in the middle.
type tune struct {
	protocol.VariantResult
	From, At, To float64
}

const plotWidth = 240

// plots returns the job's own tunes, and the newest of each other core.
func (s *site) plots(ctx context.Context, port report.Port, history []protocol.JobRecord) []plot {
	const most = 12
	var plots []plot
	seen := map[string]bool{}
	for _, job := range append([]protocol.JobRecord{port.Job}, history...) {
		core := cmp.Or(job.Core, job.WantCore, string(job.Target))
		if job.Optimization == "" || job.Platform != port.Job.Platform || seen[core] || len(plots) == most {
			continue
		}
		if result, err := s.client.Result(ctx, job); err == nil && result.Optimization != nil {
			seen[core], plots = true, append(plots, plotOf(job.ID, result.Optimization))
		}
	}
	return plots
}

func plotOf(job string, record *protocol.Optimization) plot {
	reach := 0.05
	for _, variant := range record.Variants {
		if timing := variant.Measurement; timing.Interval() != "" {
			reach = max(reach, math.Abs(timing.Low-1), math.Abs(timing.High-1))
		}
	}
	reach *= 1.1
	place := func(ratio float64) float64 { return math.Round(plotWidth / 2 * (1 + (ratio-1)/reach)) }
	drawn := plot{Optimization: record, Job: job, Low: 1 - reach, High: 1 + reach}
	for _, variant := range record.Variants {
		next := tune{VariantResult: variant}
		if timing := variant.Measurement; timing.Interval() != "" {
			next.From, next.At, next.To = place(timing.Low), place(timing.Ratio), place(timing.High)
		}
		drawn.Tunes = append(drawn.Tunes, next)
	}
	return drawn
}
