.PHONY: ship-test

# Port a chain of three packages on two nodes, publish it, and install and upgrade it with apt on the virtual board. Needs root.
ship-test: board-disk
	VIRTUAL_BOARD='$(VIRTUAL_BOARD)' go test -tags vm -count=1 -timeout 60m -v -run TestAChainInstalls ./e2e
