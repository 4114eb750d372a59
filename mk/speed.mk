.PHONY: bench bench-board bench-changed bench-modules bench-first bench-needs bench-twin bench-nightly test-toolchains

# Whole ports, three ways. Measurements are kept in .bench: remove it to start over.
# BENCH_FLAGS='-only gron -legs first,default' takes a part.
bench: build
	./portyard setup --toolchain go,rust
	go run ./bench/speed ports $(BENCH_FLAGS)
	go run ./bench/speed night $(BENCH_FLAGS)
	$(if $(findstring -only,$(BENCH_FLAGS)),,go run ./bench/speed modules $(BENCH_FLAGS))

# Two parts of bench: a night on which each package has one changed file, and the modules that Go programs share.
bench-changed: build
	./portyard setup --toolchain go,rust
	go run ./bench/speed night $(BENCH_FLAGS)

bench-modules: build
	./portyard setup --toolchain go
	go run ./bench/speed modules $(BENCH_FLAGS)

# A first port that needs system packages, against its replay.
bench-needs: build
	./portyard setup
	go run ./bench/speed needs $(BENCH_FLAGS)

# How long --test-on native holds the board that PORTYARD_SSH_HOST names.
bench-board: build
	go run ./bench/speed board $(BENCH_FLAGS)

# What the amd64 twin costs. It shares the first and amd64 legs with bench.
bench-twin: build
	./portyard setup --toolchain go
	go run ./bench/speed twin $(BENCH_FLAGS)

# The first result on a machine without images, against a plain emulated bootstrap.
bench-first: build
	go run ./bench/speed first $(BENCH_FLAGS)

# A night on which none of 700 packages changed: local folders, then git repositories on a throttling server.
bench-nightly: build
	./portyard setup
	go run ./bench/fleet unchanged -portyard ./portyard
	go test ./internal/source -run '^$$' -bench Resolve700ThrottledRepositories -benchtime 1x

# The Rust and Clang layers, whose images take minutes to build.
test-toolchains: build
	./portyard setup --toolchain rust,clang
	go test -tags toolchains -run 'Rust|Clang' ./internal/sandbox ./internal/port
