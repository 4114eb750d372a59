package report

func writePerformance(report *page, port Port) {
	if optimization := port.Result.Optimization; optimization != nil {
		report.para("## Performance Mode (--optimize)")
		report.bullets(field("Optimized", text(optimization.Headline)), field("Result", text(optimization.Status+": "+optimization.Reason)))
	}
}
