.PHONY: systems-test

# The build systems whose tools must first be installed.
systems-test: test-deps
	go test -tags systems -count=1 -timeout 60m -parallel 2 -v -run 'TestSystems' ./internal/port
