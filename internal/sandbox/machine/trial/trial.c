/* Prints what this RISC-V machine runs, one fact a line. Instructions are given by their
   encodings, so that any rv64gc assembler can build it. */
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static sigjmp_buf recovery;

static void recover(int number) { siglongjmp(recovery, number); }

#define INTEGER_TRIAL(name, funct3, funct7, left, right, expected)                \
	static int name(void) {                                                   \
		long result;                                                      \
		__asm__ volatile(".insn r 0x33, " #funct3 ", " #funct7 ", %0, %1, %2" \
				 : "=r"(result) : "r"(left), "r"(right));         \
		return result == expected;                                        \
	}

INTEGER_TRIAL(zba, 2, 0x10, 3L, 4L, 10)    /* sh1add */
INTEGER_TRIAL(zbb, 6, 0x05, -7L, 5L, 5)    /* max */
INTEGER_TRIAL(zbs, 1, 0x14, 1L, 4L, 17)    /* bset */
INTEGER_TRIAL(zicond, 5, 0x07, 9L, 2L, 9)  /* czero.eqz */

static int zfa(void) {
	float one;
	__asm__ volatile(".insn r 0x53, 0, 0x78, %0, x16, x1" : "=f"(one)); /* fli.s */
	return one == 1.0f;
}

static int zfhmin(void) {
	float value = 1.5f;
	__asm__ volatile(".insn r 0x53, 0, 0x22, %0, %0, x0\n" /* fcvt.h.s */
			 ".insn r 0x53, 0, 0x20, %0, %0, x2"   /* fcvt.s.h */
			 : "+f"(value));
	return value == 1.5f;
}

/* The 0.7 draft in T-Head's cores shares vsetvli with V 1.0, but neither its agnostic policy
   bits nor whole-register moves. The embedded subsets lack 64-bit elements or 128-bit registers. */
static int v(void) {
	long elements;
	__asm__ volatile(".insn i 0x57, 7, %0, x0, 0xd8" : "=r"(elements)); /* vsetvli e64, m1, ta, ma */
	if (elements < 2)
		raise(SIGILL);
	__asm__ volatile(".insn r 0x57, 3, 0x4f, x1, x0, x2"); /* vmv1r.v v1, v2 */
	printf("vlen %ld\n", elements * 64);
	return 1;
}

static void try(const char *name, int (*trial)(void)) {
	int caught = sigsetjmp(recovery, 1);
	if (caught)
		printf("test %s %s\n", name, caught == SIGILL ? "absent" : "error");
	else
		printf("test %s %s\n", name, trial() ? "present" : "error");
}

static void hwprobe(void) {
	enum { SYSCALL = 258, KEYS = 10 };
	struct { int64_t key; uint64_t value; } pairs[KEYS];
	for (int i = 0; i < KEYS; i++)
		pairs[i].key = i, pairs[i].value = 0;
	if (syscall(SYSCALL, pairs, (long)KEYS, 0L, NULL, 0L) != 0)
		return;
	for (int i = 0; i < KEYS; i++)
		if (pairs[i].key == i)
			printf("hwprobe %d %#llx\n", i, (unsigned long long)pairs[i].value);
}

/* The least time of several rounds, in nanoseconds a load. */
static double time_loads(const char *address) {
	enum { ROUNDS = 7, LOOPS = 4000, LOADS = 8 };
	double best = 0;
	for (int round = 0; round < ROUNDS; round++) {
		struct timespec start, end;
		clock_gettime(CLOCK_MONOTONIC, &start);
		for (int i = 0; i < LOOPS; i++)
			__asm__ volatile("ld t0, 0(%0); ld t1, 0(%0); ld t2, 0(%0); ld t3, 0(%0)\n"
					 "ld t0, 0(%0); ld t1, 0(%0); ld t2, 0(%0); ld t3, 0(%0)"
					 : : "r"(address) : "t0", "t1", "t2", "t3");
		clock_gettime(CLOCK_MONOTONIC, &end);
		double taken = (end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec);
		if (round == 0 || taken < best)
			best = taken;
	}
	return best / (LOOPS * LOADS);
}

static void misaligned(void) {
	static _Alignas(64) char line[64];
	if (sigsetjmp(recovery, 1))
		puts("misaligned fault");
	else
		printf("misaligned %f %f\n", time_loads(line), time_loads(line + 1));
}

int main(void) {
	struct sigaction action = {.sa_handler = recover};
	sigaction(SIGILL, &action, NULL);
	sigaction(SIGBUS, &action, NULL);
	sigaction(SIGSEGV, &action, NULL);
#ifdef __GLIBC__
	printf("libc glibc %d.%d\n", __GLIBC__, __GLIBC_MINOR__);
#else
	puts("libc musl");
#endif
	hwprobe();
	try("zba", zba);
	try("zbb", zbb);
	try("zbs", zbs);
	try("zicond", zicond);
	try("zfa", zfa);
	try("zfhmin", zfhmin);
	try("v", v);
	misaligned();
	return 0;
}
