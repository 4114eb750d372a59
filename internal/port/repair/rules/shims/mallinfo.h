/* Heap statistics for C libraries without them: every figure is zero. */
#ifndef PORTABILITY_MALLINFO_H
#define PORTABILITY_MALLINFO_H

#include <malloc.h>
#ifndef __GLIBC__
struct mallinfo { int arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost; };
struct mallinfo2 { size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost; };

static __inline__ struct mallinfo mallinfo(void) { static struct mallinfo none; return none; }
static __inline__ struct mallinfo2 mallinfo2(void) { static struct mallinfo2 none; return none; }
static __inline__ int malloc_trim(size_t pad) { (void)pad; return 0; }
#endif

#endif
