TEST_HOSTS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/portyard/test-hosts

.PHONY: docker-test host-test install-test

# Debian 12's and 13's Docker: smoke as root and in the docker group, and docker-compose.yml. Needs root.
docker-test: deps build
	scripts/docker-test '$(TEST_HOSTS)/docker' $(STEPS)

# The .deb and its units on a virtual Debian 13 machine with AppArmor. Needs root.
host-test: ARCHES = amd64
host-test: deps dist
	@scripts/install-packages qemu-system-x86 e2fsprogs
	scripts/host-test '$(TEST_HOSTS)/debian' dist/portyard_$(VERSION)_amd64.deb

# `go install` the last commit, and port smoke with it.
install-test: emulator
	scripts/install-test
