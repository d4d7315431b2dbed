/* AVX-512 */
#ifdef __x86_64__
#define LANES 16
#define TARGET __attribute__((target("avx512f")))
#define ROUTE route_16
#include "routing.h"
#endif
