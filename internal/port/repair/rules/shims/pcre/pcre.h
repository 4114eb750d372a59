/* The common part of PCRE's first interface, on top of PCRE2. What is left out does not compile. */
#ifndef PCRE_STAND_IN_H
#define PCRE_STAND_IN_H
#include <stdlib.h>

#define PCRE_MAJOR 8
#define PCRE_MINOR 45

#define PCRE_CASELESS 0x1
#define PCRE_MULTILINE 0x2
#define PCRE_DOTALL 0x4
#define PCRE_EXTENDED 0x8
#define PCRE_ANCHORED 0x10
#define PCRE_DOLLAR_ENDONLY 0x20
#define PCRE_EXTRA 0x40
#define PCRE_NOTBOL 0x80
#define PCRE_NOTEOL 0x100
#define PCRE_UNGREEDY 0x200
#define PCRE_NOTEMPTY 0x400
#define PCRE_UTF8 0x800
#define PCRE_NO_AUTO_CAPTURE 0x1000
#define PCRE_NO_UTF8_CHECK 0x2000
#define PCRE_PARTIAL_SOFT 0x8000
#define PCRE_PARTIAL PCRE_PARTIAL_SOFT
#define PCRE_DUPNAMES 0x80000
#define PCRE_NOTEMPTY_ATSTART 0x10000000
#define PCRE_UCP 0x20000000

#define PCRE_ERROR_NOMATCH (-1)
#define PCRE_ERROR_NULL (-2)
#define PCRE_ERROR_BADOPTION (-3)
#define PCRE_ERROR_BADMAGIC (-4)
#define PCRE_ERROR_UNKNOWN_NODE (-5)
#define PCRE_ERROR_NOMEMORY (-6)
#define PCRE_ERROR_NOSUBSTRING (-7)
#define PCRE_ERROR_MATCHLIMIT (-8)
#define PCRE_ERROR_BADUTF8 (-10)
#define PCRE_ERROR_BADUTF8_OFFSET (-11)
#define PCRE_ERROR_PARTIAL (-12)
#define PCRE_ERROR_INTERNAL (-14)
#define PCRE_ERROR_BADCOUNT (-15)
#define PCRE_ERROR_RECURSIONLIMIT (-21)
#define PCRE_ERROR_BADOFFSET (-24)

#define PCRE_INFO_CAPTURECOUNT 2
#define PCRE_INFO_BACKREFMAX 3
#define PCRE_INFO_NAMEENTRYSIZE 7
#define PCRE_INFO_NAMECOUNT 8
#define PCRE_INFO_NAMETABLE 9
#define PCRE_STUDY_JIT_COMPILE 0x1

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pcre2_real_code_8 pcre;
typedef struct pcre_extra pcre_extra;

extern void (*const pcre_free)(void *);
const char *pcre_version(void);
const unsigned char *pcre_maketables(void);
pcre *pcre_compile(const char *pattern, int options, const char **error, int *offset, const unsigned char *tables);
pcre_extra *pcre_study(const pcre *code, int options, const char **error);
void pcre_free_study(pcre_extra *study);
int pcre_exec(const pcre *code, const pcre_extra *study, const char *subject, int length, int start, int options, int *offsets, int room);
int pcre_fullinfo(const pcre *code, const pcre_extra *study, int what, void *where);
int pcre_get_stringnumber(const pcre *code, const char *name);
int pcre_copy_substring(const char *subject, int *offsets, int count, int number, char *buffer, int size);
int pcre_get_substring(const char *subject, int *offsets, int count, int number, const char **copy);
void pcre_free_substring(const char *copy);

#ifdef __cplusplus
}
#endif
#endif
