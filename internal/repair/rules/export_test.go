package rules

// Names lists every rule.
func Names() []string {
	var names []string
	for _, r := range catalogue {
		names = append(names, r.name)
	}
	return append(names, "other-plan")
}
