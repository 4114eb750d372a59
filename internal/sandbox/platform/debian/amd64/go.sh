
echo "Compiling Go's standard library."
go build -trimpath std
# Go touches a cache entry that it finds old, and that would copy the file into each container.
find /root/.cache/go-build -type f -name '*-[ad]' -exec touch -d 2100-01-01 {} +
