/* hullspot's CUDA kernels, for C and C++ programs.
 *
 * Tensors are contiguous and on the GPU. Those passed as void* have the type that is named, and the rest are FP32.
 * Each call queues its work on `stream` (a cudaStream_t) and returns a cudaError_t: 0, or 1 for a size out of range.
 */
#ifndef HULLSPOT_KERNELS_H
#define HULLSPOT_KERNELS_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { HULLSPOT_FP32, HULLSPOT_FP16 } hullspot_type;

/* Features [batch, channels, height, width], of at most 2^31 - 1 values. */
typedef struct {
  const void* values;
  hullspot_type type;
  int batch, channels, height, width;
} hullspot_features;

/* supports [classes, channels, side, side], with a side of 1 to 7 -> out [batch, classes, channels, height, width] */
int hullspot_correlate(hullspot_features features, const float* supports, int classes, int side, void* out,
                       void* stream);

/* The same, then weight [outputs, channels] and bias [outputs] -> out [batch, classes * outputs, height, width] */
int hullspot_correlate_with_head(hullspot_features features, const float* supports, int classes, int side,
                                 const float* weight, const float* bias, int outputs, void* out, void* stream);

/* The bytes of workspace that hullspot_assign_vertices needs. */
size_t hullspot_assign_workspace(hullspot_features features);

/* centres, sigma [12, channels] -> q [batch, 12, height * width], sums [batch, 12, channels], masses [batch, 12] */
int hullspot_assign_vertices(hullspot_features features, const float* centres, const float* sigma, float* q,
                             float* sums, float* masses, float* workspace, void* stream);

#ifdef __cplusplus
}
#endif
#endif
