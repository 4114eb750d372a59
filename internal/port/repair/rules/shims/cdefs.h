/* The parts of glibc's private sys/cdefs.h that programs use. */
#ifndef PORTABILITY_SYS_CDEFS_H
#define PORTABILITY_SYS_CDEFS_H

#ifdef __cplusplus
#define __BEGIN_DECLS extern "C" {
#define __END_DECLS }
#else
#define __BEGIN_DECLS
#define __END_DECLS
#endif
#define __P(arguments) arguments
#define __THROW
#define __CONCAT(a, b) a##b
#define __STRING(text) #text

#endif
