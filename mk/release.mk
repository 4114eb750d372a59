ARCHES ?= amd64 arm64 riscv64

.PHONY: dist

# Archives, .deb packages and their checksums, in dist/.
dist: build
	VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' scripts/dist $(ARCHES)

# The command reference is generated from the commands themselves.
docs: build
	./portyard reference > docs/commands.md

# The commit of the first release, whose promises internal/testing/released guards.
RELEASED := a1c2d9f
RELEASED_TREE := .tools/released-$(RELEASED)
GUARDS := internal/testing/released
APIDIFF_VERSION := v0.0.0-20261121134650-e1094eeca1b5
APIDIFF := .tools/apidiff-$(APIDIFF_VERSION)

.PHONY: apidiff goldens release-test

# Fail if a name that the release exported is gone, or has changed.
apidiff: $(APIDIFF)
	@$(AS_BUILT) scripts/apidiff $(APIDIFF) $(GUARDS)/testdata/api

# Run the release's node and client against today's coordinator. Needs the git history, and containers.
release-test: test-deps $(RELEASED_TREE)
	cd $(RELEASED_TREE) && CGO_ENABLED=0 go build -trimpath -buildvcs=false -o portyard ./cmd/portyard
	go test -tags mixed -count=1 -timeout 30m -v -run Mixed ./$(GUARDS) -release $(CURDIR)/$(RELEASED_TREE)/portyard

# Have the release write the golden files again, after a guard was added.
goldens: $(APIDIFF) $(RELEASED_TREE)
	rm -rf $(RELEASED_TREE)/$(GUARDS) && mkdir -p $(RELEASED_TREE)/$(GUARDS)/testdata
	cp $(GUARDS)/*.go $(RELEASED_TREE)/$(GUARDS)
	cd $(RELEASED_TREE)/$(GUARDS) && go test -run Records . -update && go test . -update
	cd $(RELEASED_TREE) && $(AS_BUILT) $(CURDIR)/scripts/apidiff $(CURDIR)/$(APIDIFF) $(GUARDS)/testdata/api write
	rm -rf $(GUARDS)/testdata && cp -r $(RELEASED_TREE)/$(GUARDS)/testdata $(GUARDS)

$(RELEASED_TREE):
	mkdir -p $(@D) && git archive -o $@.tar $(RELEASED)
	mkdir $@ && tar -xf $@.tar -C $@ && rm $@.tar

$(APIDIFF):
	GOBIN=$(CURDIR)/.tools go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
	mv .tools/apidiff $@
