.PHONY: bench-timing optimize-test

# How often the timing engine accepts a planted gain, and identical programs. Needs a C compiler.
bench-timing:
	go run ./bench/timing

# Two of Debian's packages through all of --optimize, on QEMU and on an emulated board; then clang and Rust.
optimize-test: test-deps build
	PORTYARD='$(CURDIR)/portyard' go test -tags packages -count=1 -timeout 60m -v -run 'TestRealPackages|TestClang|TestRust' ./internal/port/optimize
