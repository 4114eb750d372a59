SOAK_SEED ?= $(shell date +%s)

.PHONY: soak compose-test

# Twelve kinds of fault, nine times each.
soak:
	go test ./internal/testing/systemtest -run '^TestFaults' -count 1 -v -timeout 60m -parallel 4 -rounds 9 -seed $(SOAK_SEED)

compose-test:
	scripts/compose-test
