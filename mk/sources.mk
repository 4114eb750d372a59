.PHONY: bench-sources fuzz-sources

bench-sources: ## Resolve 700 folders, and 700 repositories on a throttling server
	go test ./internal/source -run '^$$' -bench Resolve700 -benchtime 1x

fuzz-sources: ## Fuzz the readers of lists, URLs and archives
	go test ./packagelists -run '^$$' -fuzz FuzzList -fuzztime 30s
	go test ./internal/source -run '^$$' -fuzz FuzzLocation -fuzztime 30s
	go test ./internal/base/archive -run '^$$' -fuzz FuzzUnpack -fuzztime 30s
