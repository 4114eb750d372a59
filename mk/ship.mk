.PHONY: ship-test publish-test

# Port a chain of three packages on two nodes, publish it, and install and upgrade it with apt on the virtual board.
ship-test: board-disk
	VIRTUAL_BOARD='$(VIRTUAL_BOARD)' go test -tags vm -count=1 -timeout 60m -v -run TestAChainInstalls ./e2e

# Publish a Go, a Cargo and a Python project, and install them with apt and pip.
publish-test: test-deps
	go test -tags packages -count=1 -timeout 60m -v -run TestLanguagesInstall ./e2e
