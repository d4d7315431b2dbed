/* One call of the kernel.
 *
 * Axes: B images, T iterations, I inputs, J parents, D input dimensions, E pose dimensions. The inputs are taken in
 * K blocks, one input to each lane of a vector.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>

enum { D = 8, E = 16 };

typedef struct {
    size_t B, T, I, J;
    bool over_inputs; /* the softmax's axis; otherwise it is over parents */
    const float *u;   /* [B, I, D] */
    const float *W;   /* [J, K, E, D, lanes], with zeros in the lanes beyond the last input */
    float *poses;     /* [B, T, J, E], written */
    float *couplings; /* [B, T, I, J], written unless NULL */
} Layer;

/* routing.h, compiled for vectors of this many floats. Each returns false if it finds no memory. */
bool route_16(const Layer *layer), route_8(const Layer *layer), route_4(const Layer *layer);
