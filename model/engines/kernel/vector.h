/* Vectors of LANES floats. The arithmetic operators work on them lane by lane, and these add what C lacks. */
#include <stddef.h>
#include <stdint.h>

#define FUNCTION TARGET static inline
#define EACH(index, count) for (size_t index = 0; index < (count); index++)

typedef float Vector __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));
typedef uint32_t Bits __attribute__((vector_size(sizeof(Vector))));

FUNCTION Vector filled(float value) { return (Vector){0} + value; }

FUNCTION Vector larger(Vector a, Vector b) {
    Bits first = (Bits)(a > b);
    return (Vector)(((Bits)a & first) | ((Bits)b & ~first));
}

FUNCTION float largest_lane(Vector x) {
    float largest = x[0];
    EACH(lane, LANES) largest = x[lane] > largest ? x[lane] : largest;
    return largest;
}

FUNCTION float sum_of_lanes(Vector x) {
    float sum = 0;
    EACH(lane, LANES) sum += x[lane];
    return sum;
}

/* exp(x) for x <= 0, as 2^n exp(r) with x = n ln 2 + r. Below -60 it is 0, since subnormal products would be slow. */
FUNCTION Vector exponential(Vector x) {
    const float rounder = 0x1.8p23f + 127; /* adding it leaves the exponent of 2^n in a float's lowest bits */
    Vector rounded = x * 1.44269504f + rounder, n = rounded - rounder;
    Vector r = x - n * 0.693359375f + n * 2.12194440e-4f; /* ln 2 in two parts, so that the first product is exact */
    Vector series = 1 + r * (1 + r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720))))));
    return (Vector)((Bits)((Vector)((Bits)rounded << 23) * series) & ~(Bits)(x < -60.f));
}
