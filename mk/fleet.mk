.PHONY: bench-fleet

# The coordinator's throughput, runs of up to 100,000 jobs, a 2 GiB result, and a night on which nothing changed. Needs 7 GB of disk.
bench-fleet: build
	go run ./bench/fleet throughput
	go run ./bench/fleet chains
	go run ./bench/fleet growth -jobs 10000,100000
	go run ./bench/fleet large
	./portyard setup
	go run ./bench/fleet unchanged -portyard ./portyard
