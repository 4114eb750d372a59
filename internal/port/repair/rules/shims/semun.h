/* The argument of semctl, which POSIX leaves to the program to define. */
#ifndef PORTABILITY_SEMUN_H
#define PORTABILITY_SEMUN_H

#include <sys/sem.h>

union semun { int val; struct semid_ds *buf; unsigned short *array; };

#endif
