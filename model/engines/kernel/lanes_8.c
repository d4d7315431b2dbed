/* AVX2 */
#ifdef __x86_64__
#define LANES 8
#define TARGET __attribute__((target("avx2,fma")))
#define ROUTE route_8
#include "routing.h"
#endif
