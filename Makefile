VERSION ?= $(shell git describe --tags --match 'v*' 2>/dev/null | sed 's/^v//' | grep . || echo 0.1.0)
LDFLAGS := -s -w -X main.version=$(VERSION)
# Checking with the release build's settings lets both share compiled packages.
AS_BUILT = CGO_ENABLED=0 GOFLAGS="$$(go env GOFLAGS) -trimpath"
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
LINT_VERSION := v2.15.0
LINT := .tools/golangci-lint-$(LINT_VERSION)

.PHONY: build demo test test-short lint docs deps test-deps emulator

build:
	CGO_ENABLED=0 go build $(SHOW_PACKAGES) -trimpath -ldflags '$(LDFLAGS)' -o portyard ./cmd/portyard

# Port the bundled smoke list. A first build is long, so it names what it compiles.
demo: SHOW_PACKAGES := -v
demo: emulator
	./portyard run smoke

# Only root can register QEMU, which systemd has usually done already.
emulator: deps build
	@./portyard setup --emulator 2>/dev/null || $(AS_ROOT) ./portyard setup --emulator

# The images are built first, so that no test's deadline pays for them.
test: test-deps emulator
	./portyard setup --toolchain go
	CGO_ENABLED=1 go test -race -timeout 30m ./...

# The tests that need no container, server or browser from the system.
test-short:
	go test -short ./...

lint: $(LINT)
	@unformatted=$$(gofmt -l */); test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	$(AS_BUILT) go vet ./...
	$(AS_BUILT) $(LINT) run --build-tags '$(BUILD_TAGS)' ./...

# Long runs hide behind build tags, and are linted all the same.
BUILD_TAGS = $(shell grep -rhE '^//go:build [a-z]+$$' --include='*.go' . | cut -d' ' -f2 | grep -vxE 'linux|unix|ignore|race' | sort -u | paste -sd, -)

$(LINT):
	GOBIN=$(CURDIR)/.tools go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)
	mv .tools/golangci-lint $@

deps:
	@scripts/install-packages run

test-deps:
	@scripts/install-packages run test

include $(wildcard mk/*.mk)
