.PHONY: rule-fixtures

# Repair every rule's fixture in a real sandbox.
rule-fixtures: test-deps build
	./portyard setup --toolchain go,rust
	go test -tags fixtures -timeout 60m ./internal/port/repair/rules
