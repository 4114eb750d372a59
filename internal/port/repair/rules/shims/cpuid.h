/* CPUID for machines without it. It reports only the features that the program cannot do without. */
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
#define bit_XSAVE (1u << 26)
#define bit_OSXSAVE (1u << 27)
#define bit_AVX (1u << 28)
#define bit_F16C (1u << 29)
#define bit_RDRND (1u << 30)
#define bit_CMOV (1u << 15)
#define bit_MMX (1u << 23)
#define bit_SSE (1u << 25)
#define bit_SSE2 (1u << 26)
#define bit_BMI (1u << 3)
#define bit_AVX2 (1u << 5)
#define bit_BMI2 (1u << 8)
#define bit_AVX512F (1u << 16)
#define bit_RDSEED (1u << 18)
#define bit_ADX (1u << 19)
#define bit_SHA (1u << 29)
#define bit_AVX512BW (1u << 30)
#define bit_AVX512VL (1u << 31)

static __inline__ unsigned portability_cpuid(unsigned leaf, int which)
{
	return which == 0 ? @EAX@ : which == 1 ? @EBX@ :
	       which == 2 ? @ECX@ : @EDX@;
}

#define __cpuid(leaf, a, b, c, d) __extension__({ \
	unsigned leaf_ = (leaf); \
	(a) = portability_cpuid(leaf_, 0); (b) = portability_cpuid(leaf_, 1); \
	(c) = portability_cpuid(leaf_, 2); (d) = portability_cpuid(leaf_, 3); (void)0; })
#define __cpuid_count(leaf, subleaf, a, b, c, d) __cpuid(leaf, a, b, c, d)

static __inline__ unsigned __get_cpuid_max(unsigned base, unsigned *vendor)
{
	if (vendor)
		*vendor = 0;
	return portability_cpuid(base, 0);
}

static __inline__ int __get_cpuid(unsigned leaf, unsigned *a, unsigned *b, unsigned *c, unsigned *d)
{
	__cpuid(leaf, *a, *b, *c, *d);
	return leaf <= portability_cpuid(0, 0);
}

#define __get_cpuid_count(leaf, subleaf, a, b, c, d) __get_cpuid(leaf, a, b, c, d)

#endif
