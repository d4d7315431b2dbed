/* What every processor has: SSE2 on x86, and Neon on Arm. */
#define LANES 4
#define TARGET
#define ROUTE route_4
#include "routing.h"
