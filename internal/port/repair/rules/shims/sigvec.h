/* BSD's sigvec on top of sigaction. Its mask has a bit for each of the first 31 signals. */
#ifndef PORTABILITY_SIGVEC_H
#define PORTABILITY_SIGVEC_H

#include <signal.h>

struct sigvec { void (*sv_handler)(int); int sv_mask, sv_flags; };
#define sv_onstack sv_flags
#define SV_ONSTACK 1
#define SV_INTERRUPT 2
#define SV_RESETHAND 4

static __inline__ int portable_sigvec(int number, const struct sigvec *wanted, struct sigvec *former) {
	static struct sigaction blank;
	struct sigaction next = blank, last = blank;
	int each;
	if (wanted) {
		next.sa_handler = wanted->sv_handler;
		sigemptyset(&next.sa_mask);
		for (each = 1; each < 32; each++)
			if (wanted->sv_mask & 1 << (each - 1)) sigaddset(&next.sa_mask, each);
		if (wanted->sv_flags & SV_ONSTACK) next.sa_flags |= SA_ONSTACK;
		if (!(wanted->sv_flags & SV_INTERRUPT)) next.sa_flags |= SA_RESTART;
		if (wanted->sv_flags & SV_RESETHAND) next.sa_flags |= SA_RESETHAND;
	}
	if (sigaction(number, wanted ? &next : 0, &last) != 0) return -1;
	if (former) {
		former->sv_handler = last.sa_handler;
		former->sv_mask = former->sv_flags = 0;
		for (each = 1; each < 32; each++)
			if (sigismember(&last.sa_mask, each) == 1) former->sv_mask |= 1 << (each - 1);
		if (last.sa_flags & SA_ONSTACK) former->sv_flags |= SV_ONSTACK;
		if (!(last.sa_flags & SA_RESTART)) former->sv_flags |= SV_INTERRUPT;
		if (last.sa_flags & SA_RESETHAND) former->sv_flags |= SV_RESETHAND;
	}
	return 0;
}
#define sigvec(number, wanted, former) portable_sigvec(number, wanted, former)

#endif
