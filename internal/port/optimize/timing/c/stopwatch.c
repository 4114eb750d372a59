/* stopwatch CPU SECONDS PADDING FOLDER COMMAND
 *
 * Runs COMMAND with sh, for at most SECONDS, with its output in FOLDER/stdout and FOLDER/stderr.
 * CPU is a number, "last" or "any". PADDING bytes of environment move the stack, whose alignment
 * would otherwise favour one build in every run. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile pid_t child;
static volatile sig_atomic_t expired;

static void fail(const char *what) {
	perror(what);
	_exit(125);
}

static void expire(int number) {
	(void)number;
	expired = 1;
	kill(-child, SIGKILL);
}

static int pin(const char *which) {
	cpu_set_t set;
	int cpu = atoi(which);
	if (strcmp(which, "any") == 0) return -1;
	if (strcmp(which, "last") == 0) {
		if (sched_getaffinity(0, sizeof set, &set) != 0) fail("sched_getaffinity");
		for (cpu = CPU_SETSIZE - 1; cpu > 0 && !CPU_ISSET(cpu, &set); cpu--) continue;
	}
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof set, &set) != 0) fail("sched_setaffinity");
	return cpu;
}

static int create(const char *folder, const char *name) {
	char path[4096];
	snprintf(path, sizeof path, "%s/%s", folder, name);
	int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	if (file < 0) fail(path);
	return file;
}

static long number_in(const char *path) {
	long number = 0;
	FILE *file = fopen(path, "r");
	if (file == NULL) return 0;
	if (fscanf(file, "%ld", &number) != 1) number = 0;
	fclose(file);
	return number;
}

static long hottest(void) {
	long most = 0;
	for (int zone = 0;; zone++) {
		char path[64];
		snprintf(path, sizeof path, "/sys/class/thermal/thermal_zone%d/temp", zone);
		if (access(path, F_OK) != 0) return most;
		long reading = number_in(path);
		if (reading > most) most = reading;
	}
}

static double now(void) {
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
	if (argc != 6) return 125;
	int cpu = pin(argv[1]), status;
	int in = open("/dev/null", O_RDONLY | O_CLOEXEC), out = create(argv[4], "stdout"), err = create(argv[4], "stderr");
	size_t length = atoi(argv[3]);
	char *padding = calloc(length + 1, 1), frequency[96];
	if (padding == NULL) fail("calloc");
	setenv("PORTYARD_PADDING", memset(padding, 'x', length), 1);
	snprintf(frequency, sizeof frequency, "/sys/devices/system/cpu/cpu%d/cpufreq/scaling_cur_freq", cpu);
	signal(SIGALRM, expire);

	double start = now();
	if ((child = fork()) < 0) fail("fork");
	if (child == 0) {
		setpgid(0, 0);
		if (dup2(in, 0) < 0 || dup2(out, 1) < 0 || dup2(err, 2) < 0) fail("dup2");
		execl("/bin/sh", "sh", "-ec", argv[5], (char *)NULL);
		fail("/bin/sh");
	}
	alarm(atoi(argv[2]));
	struct rusage used;
	while (wait4(child, &status, 0, &used) < 0) {
		if (errno != EINTR) fail("wait4");
	}
	double wall = now() - start;
	/* Read at once, before an idle CPU slows down. */
	long kilohertz = number_in(frequency);
	alarm(0);
	kill(-child, SIGKILL);

	printf("stopwatch %d %.6f %.6f %ld %.1f\n",
	       expired ? -1 : WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), wall,
	       used.ru_utime.tv_sec + used.ru_stime.tv_sec + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6,
	       kilohertz, hottest() / 1e3);
	return 0;
}
