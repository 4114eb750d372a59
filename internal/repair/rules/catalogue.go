package rules

// catalogue lists the rules in the order they are asked: sure and cheap ones before guesses.
var catalogue = []rule{
	{"fewer-jobs", fewerJobs},
}

// foresight lists the rules that need no failed build.
var foresight []rule
