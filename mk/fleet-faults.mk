SOAK_SEED ?= $(shell date +%s)

.PHONY: soak store-soak compose-test

# Every kind of fault, six times each.
soak:
	go test ./internal/testing/systemtest -run '^TestFaults' -count 1 -v -timeout 60m -parallel 4 -rounds 6 -seed $(SOAK_SEED)

# The store alone: backups under 200 writes a second, and every kind of file damaged in every way.
store-soak:
	go test ./jetstream -run '^Test(BackupsUnderWrites|DamageIsMended)' -count 1 -v -backups 500 -rounds 10 -seed $(SOAK_SEED)

compose-test:
	scripts/compose-test
