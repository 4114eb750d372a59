/* input KIND MIB SEED writes about MIB MiB of binary, text, json or csv data, the same for each SEED. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { vocabulary = 4096, longest_word = 10 };

static uint64_t state;
static char words[vocabulary][longest_word + 1];

static unsigned below(unsigned limit) {
	state = state * 6364136223846793005u + 1442695040888963407u;
	return (unsigned)(state >> 33) % limit;
}

/* Some words are far more common than others, as in real text. */
static const char *word(void) { return words[below(1 + below(1 + below(vocabulary)))]; }

static long text(void) {
	long size = 0;
	for (unsigned left = 4 + below(10); left > 0; left--) size += printf("%s%c", word(), left > 1 ? ' ' : '\n');
	return size;
}

/* Noise, runs and words, so that a compressor has work of each kind. */
static long binary(void) {
	unsigned length = 1 + below(64), kind = below(3), byte = below(256);
	if (kind == 0) return text();
	for (unsigned i = 0; i < length; i++) putchar(kind == 1 ? byte : below(256));
	return length;
}

static long record(const char *format, long row) {
	const char *name = word(), *tag = word();
	unsigned whole = below(100000), hundredths = below(100);
	return printf(format, row, name, whole, hundredths, tag);
}

int main(int argc, char **argv) {
	if (argc != 4) return 2;
	int json = strcmp(argv[1], "json") == 0, csv = strcmp(argv[1], "csv") == 0, plain = strcmp(argv[1], "text") == 0;
	long left = atol(argv[2]) << 20;
	state = atol(argv[3]);
	for (int i = 0; i < vocabulary; i++) {
		for (unsigned at = 0, length = 2 + below(longest_word - 1); at < length; at++) words[i][at] = 'a' + below(26);
	}
	if (json) puts("[");
	if (csv) puts("id,name,value,tag");
	for (long row = 0; left > 0; row++) {
		if (json) left -= record("{\"id\":%ld,\"name\":\"%s\",\"value\":%u.%02u,\"tags\":[\"%s\",true]},\n", row);
		else if (csv) left -= record("%ld,%s,%u.%02u,%s\n", row);
		else left -= plain ? text() : binary();
		if (ferror(stdout)) return 1;
	}
	if (json) puts("{}]");
	return fflush(stdout) != 0;
}
