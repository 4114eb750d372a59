.PHONY: bench-outputs

# Time the files of 700 cached jobs, and measure the memory of a large zip.
bench-outputs:
	go test -p 1 -run '^$$' -bench 'FilesOf700|ZipOf' -benchtime 1x ./internal/report
