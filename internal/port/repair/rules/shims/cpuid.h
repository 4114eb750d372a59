/* CPUID for machines without it: no leaf is valid, so callers take their portable paths. */
#ifndef PORTABILITY_CPUID_H
#define PORTABILITY_CPUID_H

#define bit_SSE3 (1u << 0)
#define bit_PCLMUL (1u << 1)
#define bit_SSSE3 (1u << 9)
#define bit_FMA (1u << 12)
#define bit_SSE4_1 (1u << 19)
#define bit_SSE4_2 (1u << 20)
#define bit_POPCNT (1u << 23)
#define bit_AES (1u << 25)
#define bit_OSXSAVE (1u << 27)
#define bit_AVX (1u << 28)
#define bit_RDRND (1u << 30)
#define bit_MMX (1u << 23)
#define bit_SSE (1u << 25)
#define bit_SSE2 (1u << 26)
#define bit_BMI (1u << 3)
#define bit_AVX2 (1u << 5)
#define bit_BMI2 (1u << 8)
#define bit_AVX512F (1u << 16)

#define __cpuid(leaf, a, b, c, d) ((void)((a) = 0, (b) = 0, (c) = 0, (d) = 0))
#define __cpuid_count(leaf, subleaf, a, b, c, d) __cpuid(leaf, a, b, c, d)
#define __get_cpuid_max(base, vendor) 0u
#define __get_cpuid(leaf, a, b, c, d) (__cpuid(leaf, *(a), *(b), *(c), *(d)), 0)
#define __get_cpuid_count(leaf, subleaf, a, b, c, d) __get_cpuid(leaf, a, b, c, d)

#endif
