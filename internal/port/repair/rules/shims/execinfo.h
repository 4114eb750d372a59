/* Backtraces for C libraries without them: every trace is empty. */
#ifndef PORTABILITY_EXECINFO_H
#define PORTABILITY_EXECINFO_H

static __inline__ int backtrace(void **frames, int size) { (void)frames; (void)size; return 0; }
static __inline__ char **backtrace_symbols(void *const *frames, int size) { (void)frames; (void)size; return 0; }
static __inline__ void backtrace_symbols_fd(void *const *frames, int size, int fd) { (void)frames; (void)size; (void)fd; }

#endif
