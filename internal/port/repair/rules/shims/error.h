/* glibc's error reporting, for C libraries without it. */
#ifndef PORTABILITY_ERROR_H
#define PORTABILITY_ERROR_H

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif
extern char *program_invocation_name;
__attribute__((weak)) unsigned int error_message_count;
#ifdef __cplusplus
}
#endif

static __inline__ void error_at_line(int status, int number, const char *file, unsigned int line, const char *format, ...)
{
	va_list arguments;

	fflush(stdout);
	fprintf(stderr, "%s:", program_invocation_name);
	if (file)
		fprintf(stderr, "%s:%u:", file, line);
	fputc(' ', stderr);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	if (number)
		fprintf(stderr, ": %s", strerror(number));
	fputc('\n', stderr);
	error_message_count++;
	if (status)
		exit(status);
}

#define error(status, number, ...) error_at_line(status, number, 0, 0, __VA_ARGS__)

#endif
