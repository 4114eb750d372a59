.PHONY: bench-fleet

# The coordinator's throughput, a 2 GiB result, and a night on which nothing changed. Needs 7 GB of disk.
bench-fleet: build
	go run ./bench/fleet throughput
	go run ./bench/fleet chains
	go run ./bench/fleet large
	./portyard setup
	go run ./bench/fleet unchanged -portyard ./portyard
