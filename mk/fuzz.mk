FUZZTIME ?= 10m
FUZZ ?= .

.PHONY: fuzz

# Fuzz each parser in turn. FUZZ is a pattern for the targets' folders and names.
fuzz:
	@scripts/fuzz '$(FUZZTIME)' '$(FUZZ)'
