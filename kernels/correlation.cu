// Depth-wise correlation of query features with every class's support kernel. The twins are in correlation.py.
#include "runs.cuh"

namespace hullspot {

// The K x K neighbourhoods of N neighbouring pixels, in registers. An even K has its extra row and column last.
template <int K, int N>
struct Window {
  static constexpr int BEFORE = (K - 1) / 2;
  static_assert(K / 2 <= N, "the margin must fit in one run");
  float at[K][N + K - 1];

  template <typename T>
  __device__ Window(const T* __restrict__ plane, int x, int y, int width, int height, bool aligned) {
#pragma unroll
    for (int i = 0; i < K; ++i) {
      const int row = y + i - BEFORE;
      const bool inside = row >= 0 && row < height;
      const T* line = plane + (inside ? row * width : 0);
      Run<float, N> runs[3] = {};
#pragma unroll
      for (int side = 0; side < 3; ++side)
        if (inside && (side > 0 || BEFORE > 0) && (side < 2 || K > 1))
          runs[side] = load_run<N>(line, x + (side - 1) * N, width, aligned);
#pragma unroll
      for (int j = 0; j < N + K - 1; ++j) at[i][j] = runs[(j + N - BEFORE) / N].at[(j + N - BEFORE) % N];
    }
  }

  __device__ Run<float, N> correlate(const float* __restrict__ support) const {
    Run<float, N> sums = {};
#pragma unroll
    for (int tap = 0; tap < K * K; ++tap) {
      const float factor = support[tap];
#pragma unroll
      for (int p = 0; p < N; ++p) sums.at[p] += factor * at[tap / K][tap % K + p];
    }
    return sums;
  }
};

// features [batch, channels, height, width], supports [classes, channels, K, K]
//   -> out [batch, classes, channels, height, width].
// A thread reads its window once, and writes a run for each class.
template <typename T, int K>
__global__ void __launch_bounds__(THREADS)
    correlate(const T* __restrict__ features, const float* __restrict__ supports, T* __restrict__ out, int batch,
              int classes, int channels, int height, int width) {
  constexpr int N = K <= 3 ? 16 / sizeof(T) : RUN;  // A larger window would spill its registers.
  const bool aligned = runs_are_aligned<N>(features, width) && runs_are_aligned<N>(out, width);
  const unsigned across = steps_over(width, N);
  const long long area = height * width;
  const unsigned count = batch * channels * height * across;
  for (unsigned item = blockIdx.x * THREADS + threadIdx.x; item < count; item += gridDim.x * THREADS) {
    const unsigned line = item / across, plane = line / height, image = plane / channels, channel = plane % channels;
    const int x = item % across * N, y = line % height;
    const Window<K, N> window(features + plane * area, x, y, width, height, aligned);
    for (int c = 0; c < classes; ++c) {
      T* row = out + (((long long)image * classes + c) * channels + channel) * area + y * width;
      store_run(window.correlate(supports + (c * channels + channel) * K * K), row, x, width, aligned);
    }
  }
}

namespace head {
constexpr int LANES = 32;               // runs of pixels in a block
constexpr int WARPS = THREADS / LANES;  // Each takes a share of the channels, so that small maps fill the GPU too.
constexpr int GROUP = 2 * WARPS;        // outputs in a block
constexpr int CHUNK = 48;               // channels whose constants are in shared memory at a time
}  // namespace head

// The same, followed by a 1x1 convolution with weight [outputs, channels] and bias [outputs]
//   -> out [batch, classes * outputs, height, width].
// The correlation lives only in registers. A block makes GROUP outputs of one class for LANES runs of pixels.
template <typename T, int K>
__global__ void __launch_bounds__(THREADS)
    correlate_with_head(const T* __restrict__ features, const float* __restrict__ supports,
                        const float* __restrict__ weight, const float* __restrict__ bias, T* __restrict__ out,
                        int batch, int classes, int channels, int height, int width, int outputs) {
  using namespace head;
  constexpr int TAPS = K * K, PITCH = (TAPS + RUN - 1) / RUN * RUN;
  alignas(16) __shared__ float chunk_supports[CHUNK][PITCH];
  alignas(16) __shared__ float chunk_weights[CHUNK][GROUP];
  __shared__ Run<float> shares[WARPS][WARPS][LANES];  // [output][warp][lane]

  const int lane = threadIdx.x % LANES, warp = threadIdx.x / LANES;
  const bool aligned = runs_are_aligned<RUN>(features, width) && runs_are_aligned<RUN>(out, width);
  const int across = steps_over(width, RUN), tiles = steps_over(height * across, LANES);
  const int groups = steps_over(outputs, GROUP);
  const long long area = height * width;
  // Blocks that read the same pixels are neighbours, and meet in the cache.
  for (long long item = blockIdx.x; item < (long long)batch * tiles * classes * groups; item += gridDim.x) {
    const int first_output = item % groups * GROUP, c = item / groups % classes;
    const int tile = item / groups / classes % tiles, image = item / groups / classes / tiles;
    const int run = tile * LANES + lane, x = run % across * RUN, y = run / across;
    const T* planes = features + (long long)image * channels * area;
    Run<float> sums[GROUP] = {};

    for (int first = 0; first < channels; first += CHUNK) {
      const int count = min(CHUNK, channels - first);
      for (int i = threadIdx.x; i < count * TAPS; i += THREADS)
        chunk_supports[i / TAPS][i % TAPS] = supports[(c * channels + first) * TAPS + i];
      for (int i = threadIdx.x; i < count * GROUP; i += THREADS) {
        const int output = first_output + i % GROUP;
        chunk_weights[i / GROUP][i % GROUP] = output < outputs ? weight[output * channels + first + i / GROUP] : 0;
      }
      __syncthreads();
      for (int i = warp; i < count && y < height; i += WARPS) {
        const Window<K, RUN> window(planes + (first + i) * area, x, y, width, height, aligned);
        const Run<float> response = window.correlate(chunk_supports[i]);
#pragma unroll
        for (int o = 0; o < GROUP; ++o)
#pragma unroll
          for (int p = 0; p < RUN; ++p) sums[o].at[p] += chunk_weights[i][o] * response.at[p];
      }
      __syncthreads();
    }

#pragma unroll
    for (int part = 0; part < GROUP; part += WARPS) {
#pragma unroll
      for (int o = 0; o < WARPS; ++o) shares[o][warp][lane] = sums[part + o];
      __syncthreads();
      const int output = first_output + part + warp;
      if (output < outputs && y < height) {
        Run<float> total = {{bias[output], bias[output], bias[output], bias[output]}};
#pragma unroll
        for (int w = 0; w < WARPS; ++w) add_run(total, shares[warp][w][lane]);
        T* row = out + (((long long)image * classes + c) * outputs + output) * area + y * width;
        store_run(total, row, x, width, aligned);
      }
      __syncthreads();
    }
  }
}

}  // namespace hullspot
