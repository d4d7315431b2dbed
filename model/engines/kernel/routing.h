/* A dense capsule layer: its votes, and dynamic routing. layer.h names the axes.
 *
 * The file that includes this defines LANES, the TARGET instruction set, and the name of the function ROUTE.
 */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "layer.h"
#include "vector.h"

/* vote = u W, for one block of inputs and one parent. */
FUNCTION void form_votes(Vector *restrict votes, const Vector *restrict u, const Vector *restrict W) {
    EACH(e, E) {
        Vector vote = {0};
        EACH(d, D) vote += u[d] * W[e * D + d];
        votes[e] = vote;
    }
}

/* c = softmax(b), along `count` vectors that lie `step` apart. With `across_lanes`, their lanes are that axis too. */
FUNCTION void softmax(Vector *restrict c, const Vector *restrict b, size_t count, size_t step, bool across_lanes) {
    Vector peak = b[0], total = {0};
    EACH(n, count) peak = larger(peak, b[n * step]);
    if (across_lanes) peak = filled(largest_lane(peak));
    EACH(n, count) total += c[n * step] = exponential(b[n * step] - peak);
    Vector share = 1 / (across_lanes ? filled(sum_of_lanes(total)) : total);
    EACH(n, count) c[n * step] *= share;
}

/* s = the sum over inputs of c vote, for one parent. */
FUNCTION void weighted_sum(float s[E], const Vector *restrict c, const Vector *restrict votes, size_t K) {
    Vector sums[E] = {{0}};
    EACH(k, K) EACH(e, E) sums[e] += c[k] * votes[k * E + e];
    EACH(e, E) s[e] = sum_of_lanes(sums[e]);
}

/* v = s |s| / (1 + |s|^2). The square of a large float needs a double. */
FUNCTION void squash(float v[E], const float s[E]) {
    double square = 0;
    EACH(e, E) square += (double)s[e] * s[e];
    double scale = sqrt(square) / (1 + square);
    EACH(e, E) v[e] = (float)(s[e] * scale);
}

/* b += vote . v, for one parent. */
FUNCTION void add_agreement(Vector *restrict b, const Vector *restrict votes, const float *restrict v, size_t K) {
    EACH(k, K) {
        Vector agreement = {0};
        EACH(e, E) agreement += votes[k * E + e] * v[e];
        b[k] += agreement;
    }
}

/* Every iteration for one image, from its votes [J, K, E]. The logits `b` and the couplings `c` are [J, K]. */
FUNCTION void iterate(const Layer *layer, size_t image, size_t K, const Vector *votes, Vector *b, Vector *c) {
    const size_t T = layer->T, I = layer->I, J = layer->J;
    memset(b, 0, J * K * sizeof(Vector));
    if (layer->over_inputs) /* the lanes beyond the last input must take no share */
        EACH(j, J) for (size_t i = I; i < K * LANES; i++) b[j * K + i / LANES][i % LANES] = -INFINITY;

    EACH(t, T) {
        if (layer->over_inputs)
            EACH(j, J) softmax(c + j * K, b + j * K, K, 1, true);
        else
            EACH(k, K) softmax(c + k, b + k, J, K, false);
        EACH(j, J) {
            float s[E], *v = layer->poses + ((image * T + t) * J + j) * E;
            weighted_sum(s, c + j * K, votes + j * K * E, K);
            squash(v, s);
            if (t + 1 < T) add_agreement(b + j * K, votes + j * K * E, v, K);
        }
        if (layer->couplings)
            EACH(i, I) EACH(j, J) layer->couplings[((image * T + t) * I + i) * J + j] = c[j * K + i / LANES][i % LANES];
    }
}

TARGET bool ROUTE(const Layer *layer) {
    const size_t B = layer->B, I = layer->I, J = layer->J, K = (I + LANES - 1) / LANES;
    const Vector *W = (const Vector *)layer->W;
    /* Not aligned_alloc: glibc cuts slivers off each such block, cannot reuse it for the next, and the heap grows. */
    char *memory = malloc((1 + B * K * D + B * J * K * E + 2 * J * K) * sizeof(Vector));
    if (!memory) return false;
    Vector *u = (Vector *)(memory + -(uintptr_t)memory % sizeof(Vector));
    Vector *votes = u + B * K * D, *b = votes + B * J * K * E, *c = b + J * K;

    memset(u, 0, B * K * D * sizeof(Vector));
    EACH(image, B) EACH(i, I) EACH(d, D)
        u[(image * K + i / LANES) * D + d][i % LANES] = layer->u[(image * I + i) * D + d];
    /* The images are the inner loop, so that a batch reads W only once. */
    EACH(j, J) EACH(k, K) EACH(image, B)
        form_votes(votes + ((image * J + j) * K + k) * E, u + (image * K + k) * D, W + (j * K + k) * E * D);
    EACH(image, B) iterate(layer, image, K, votes + image * J * K * E, b, c);
    free(memory);
    return true;
}
