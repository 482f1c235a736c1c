// The C interface: it checks the sizes, picks the instance of a kernel and launches it.
#include "hullspot_kernels.h"

#include <algorithm>
#include <climits>
#include <initializer_list>
#include <type_traits>

#include "../correlation.cu"
#include "../gcu.cu"

namespace hullspot {
namespace {

constexpr int INVALID_VALUE = 1;  // cudaErrorInvalidValue

#ifdef __CUDACC__
constexpr int BLOCKS = 512;  // enough to fill a large GPU

// With as many blocks as the GPU holds at once.
template <typename... Parameters, typename... Arguments>
int launch(void (*kernel)(Parameters...), void* stream, Arguments... arguments) {
  int device, multiprocessors, blocks;
  if (int status = cudaGetDevice(&device)) return status;
  if (int status = cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device)) return status;
  if (int status = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, THREADS, 0)) return status;
  kernel<<<multiprocessors * blocks, THREADS, 0, static_cast<cudaStream_t>(stream)>>>(arguments...);
  return cudaGetLastError();
}
#else
constexpr int BLOCKS = 3;  // In the tests' simulator, so that a slice of a small map has several tiles.

template <typename... Parameters, typename... Arguments>
int launch(void (*kernel)(Parameters...), void*, Arguments... arguments) {
  simulate(THREADS, [&] { kernel(arguments...); });
  return 0;
}
#endif

bool fits(std::initializer_list<int> shape) {
  long long values = 1;
  for (int size : shape)
    if (size < 1 || (values *= size) > INT_MAX) return false;
  return true;
}

bool fits(hullspot_features f) {
  return (f.type == HULLSPOT_FP32 || f.type == HULLSPOT_FP16) && fits({f.batch, f.channels, f.height, f.width});
}

// Call `body` with the features and the result as pointers of their real type.
template <typename Body>
int with_type(hullspot_features f, void* out, Body body) {
  if (f.type == HULLSPOT_FP16) return body(static_cast<const Half*>(f.values), static_cast<Half*>(out));
  return body(static_cast<const float*>(f.values), static_cast<float*>(out));
}

template <int K = 7, typename Body>
int with_side(int side, Body body) {
  if constexpr (K == 0)
    return INVALID_VALUE;
  else
    return side == K ? body(std::integral_constant<int, K>()) : with_side<K - 1>(side, body);
}

template <int K, typename T, typename... Arguments>
int launch_correlate(void* stream, const T* features, Arguments... arguments) {
  return launch(correlate<T, K>, stream, features, arguments...);
}

template <int K, typename T, typename... Arguments>
int launch_correlate_with_head(void* stream, const T* features, Arguments... arguments) {
  return launch(correlate_with_head<T, K>, stream, features, arguments...);
}

template <typename T, typename... Arguments>
int launch_assign_vertices(void* stream, const T* features, Arguments... arguments) {
  return launch(assign_vertices<T>, stream, features, arguments...);
}

int slices_of(hullspot_features f) {
  return std::min((f.height * f.width - 1) / gcu::TILE + 1, (BLOCKS - 1) / f.batch + 1);
}

}  // namespace
}  // namespace hullspot

using namespace hullspot;

int hullspot_correlate(hullspot_features f, const float* supports, int classes, int side, void* out, void* stream) {
  if (!fits(f) || !fits({classes, f.channels, side, side})) return INVALID_VALUE;
  return with_type(f, out, [&](auto features, auto result) {
    return with_side(side, [&](auto k) {
      return launch_correlate<decltype(k)::value>(stream, features, supports, result, f.batch, classes, f.channels,
                                                  f.height, f.width);
    });
  });
}

int hullspot_correlate_with_head(hullspot_features f, const float* supports, int classes, int side,
                                 const float* weight, const float* bias, int outputs, void* out, void* stream) {
  if (!fits(f) || !fits({classes, f.channels, side, side}) || !fits({outputs, f.channels})) return INVALID_VALUE;
  return with_type(f, out, [&](auto features, auto result) {
    return with_side(side, [&](auto k) {
      return launch_correlate_with_head<decltype(k)::value>(stream, features, supports, weight, bias, result, f.batch,
                                                            classes, f.channels, f.height, f.width, outputs);
    });
  });
}

size_t hullspot_assign_workspace(hullspot_features f) {
  return fits(f) ? sizeof(float) * f.batch * slices_of(f) * gcu::VERTICES * (f.channels + size_t{1}) : 0;
}

int hullspot_assign_vertices(hullspot_features f, const float* centres, const float* sigma, float* q, float* sums,
                             float* masses, float* workspace, void* stream) {
  if (!fits(f) || !fits({2 * gcu::VERTICES, f.channels})) return INVALID_VALUE;
  const int status = with_type(f, nullptr, [&](auto features, auto) {
    return launch_assign_vertices(stream, features, centres, sigma, q, workspace, f.batch, f.channels,
                                  f.height * f.width, slices_of(f));
  });
  return status ? status : launch(gather_slices<>, stream, workspace, sums, masses, f.batch, f.channels, slices_of(f));
}
