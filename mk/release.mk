ARCHES ?= amd64 arm64 riscv64

.PHONY: dist

# Archives, .deb packages and their checksums, in dist/.
dist: build
	VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' scripts/dist $(ARCHES)

# The command reference is generated from the commands themselves.
docs: build
	./portyard reference > docs/commands.md
