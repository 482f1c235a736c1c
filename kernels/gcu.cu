// The graph convolutional unit's assignment of pixels to vertices, for both of its graphs. The twin is in gcu.py.
#include "runs.cuh"

namespace hullspot {
namespace gcu {

constexpr int SMALL_GRAPH = 4, VERTICES = SMALL_GRAPH + 8;
constexpr int TILE = 64;                 // pixels that a block takes at a time
constexpr int RUNS = TILE / RUN;
constexpr int SHARERS = THREADS / RUNS;  // threads that share the channels of one run
constexpr int CHUNK = THREADS / 2;       // channels in shared memory at a time
constexpr int AT_ONCE = THREADS / TILE;  // vertices whose distances are gathered at a time

struct Shared {
  union {
    Run<float, 2> lines[CHUNK][VERTICES];  // (x - centre) / sigma, as slope and offset
    Run<float> shares[SHARERS][AT_ONCE][RUNS];
    Run<float> values[CHUNK][RUNS + 1];  // The spare run keeps neighbouring channels in different banks.
  };
  Run<float> q[VERTICES][RUNS];  // first the logits, then the softmax

  __device__ float& q_of(int vertex, int pixel) { return q[vertex][pixel / RUN].at[pixel % RUN]; }
};

template <typename T>
struct Tile {
  const T* __restrict__ features;  // of one image: [channels, pixels]
  int channels, pixels, first;
  bool aligned;

  __device__ Run<float> load(int channel, int run) const {
    return load_run<RUN>(features + (long long)channel * pixels, first + run * RUN, pixels, aligned);
  }
};

// Each residual is squared as it is. Expanding the square, as the convolution form must, would cancel.
template <typename T>
__device__ void find_logits(const Tile<T>& tile, const float* __restrict__ centres, const float* __restrict__ sigma,
                            Shared& shared) {
  const int run = threadIdx.x % RUNS, sharer = threadIdx.x / RUNS;
  Run<float> distances[VERTICES] = {};
  for (int first = 0; first < tile.channels; first += CHUNK) {
    const int count = min(CHUNK, tile.channels - first);
    for (int i = threadIdx.x; i < count * VERTICES; i += THREADS) {
      const int place = i % VERTICES * tile.channels + first + i / VERTICES;
      const float slope = 1 / sigma[place];
      shared.lines[i / VERTICES][i % VERTICES] = {{slope, -centres[place] * slope}};
    }
    __syncthreads();
#pragma unroll 4
    for (int i = sharer; i < count; i += SHARERS) {
      const Run<float> x = tile.load(first + i, run);
#pragma unroll
      for (int v = 0; v < VERTICES; ++v) {
        const Run<float, 2> line = shared.lines[i][v];
#pragma unroll
        for (int p = 0; p < RUN; ++p) {
          const float residual = x.at[p] * line.at[0] + line.at[1];
          distances[v].at[p] += residual * residual;
        }
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int first = 0; first < VERTICES; first += AT_ONCE) {
#pragma unroll
    for (int v = 0; v < AT_ONCE; ++v) shared.shares[sharer][v][run] = distances[first + v];
    __syncthreads();
    const int v = threadIdx.x / TILE, pixel = threadIdx.x % TILE;
    float total = 0;
#pragma unroll
    for (int s = 0; s < SHARERS; ++s) total += shared.shares[s][v][pixel / RUN].at[pixel % RUN];
    shared.q_of(first + v, pixel) = -0.5f * total;
    __syncthreads();
  }
}

// One thread for each pixel and graph. Pixels past the end get zeros, and so add nothing to any sum.
__device__ inline void take_softmax(int first_pixel, int pixels, float* __restrict__ q, Shared& shared) {
  if (threadIdx.x < 2 * TILE) {
    const int pixel = threadIdx.x % TILE;
    const int begin = threadIdx.x < TILE ? 0 : SMALL_GRAPH, end = threadIdx.x < TILE ? SMALL_GRAPH : VERTICES;
    const bool inside = first_pixel + pixel < pixels;
    float highest = shared.q_of(begin, pixel), total = 0;
    for (int v = begin; v < end; ++v) highest = fmaxf(highest, shared.q_of(v, pixel));
    for (int v = begin; v < end; ++v) total += shared.q_of(v, pixel) = expf(shared.q_of(v, pixel) - highest);
    for (int v = begin; v < end; ++v) {
      const float share = shared.q_of(v, pixel) = inside ? shared.q_of(v, pixel) / total : 0;
      if (inside) q[(long long)v * pixels + first_pixel + pixel] = share;
    }
  }
  __syncthreads();
}

// Add the tile to sums [VERTICES, channels + 1]. The last channel is all ones, so that its sums are the masses.
// The features were read a moment ago by this block, and come from the cache.
template <typename T>
__device__ void add_sums(const Tile<T>& tile, float* __restrict__ sums, bool fresh, Shared& shared) {
  constexpr int MINE = VERTICES / (THREADS / CHUNK);
  const int own = threadIdx.x % CHUNK, first_vertex = threadIdx.x / CHUNK * MINE;
  for (int first = 0; first <= tile.channels; first += CHUNK) {
    const int count = min(CHUNK, tile.channels + 1 - first), run = threadIdx.x % RUNS;
#pragma unroll 4
    for (int i = threadIdx.x / RUNS; i < count; i += SHARERS)
      shared.values[i][run] = first + i < tile.channels ? tile.load(first + i, run) : Run<float>{{1, 1, 1, 1}};
    __syncthreads();
    if (own < count) {
      float totals[MINE] = {};
#pragma unroll 4
      for (int r = 0; r < RUNS; ++r) {
        const Run<float> x = shared.values[own][r];
#pragma unroll
        for (int v = 0; v < MINE; ++v) {
          const Run<float> share = shared.q[first_vertex + v][r];
#pragma unroll
          for (int p = 0; p < RUN; ++p) totals[v] += share.at[p] * x.at[p];
        }
      }
#pragma unroll
      for (int v = 0; v < MINE; ++v) {
        float& sum = sums[(first_vertex + v) * (tile.channels + 1) + first + own];
        sum = fresh ? totals[v] : sum + totals[v];
      }
    }
    __syncthreads();
  }
}

}  // namespace gcu

// features [batch, channels, pixels], centres and sigma [12, channels]
//   -> q [batch, 12, pixels] and partial [batch, slices, 12, channels + 1].
// Each slice sums its own tiles, so no atomic is needed, and a run repeats to the bit. `slices` is at most the tiles.
template <typename T>
__global__ void __launch_bounds__(THREADS)
    assign_vertices(const T* __restrict__ features, const float* __restrict__ centres, const float* __restrict__ sigma,
                    float* __restrict__ q, float* __restrict__ partial, int batch, int channels, int pixels,
                    int slices) {
  using namespace gcu;
  __shared__ Shared shared;
  const bool aligned = runs_are_aligned<RUN>(features, pixels);
  for (int item = blockIdx.x; item < batch * slices; item += gridDim.x) {
    const long long image = item / slices;
    const int slice = item % slices;
    for (int index = slice; index < steps_over(pixels, TILE); index += slices) {
      const Tile<T> tile = {features + image * channels * pixels, channels, pixels, index * TILE, aligned};
      find_logits(tile, centres, sigma, shared);
      take_softmax(tile.first, pixels, q + image * VERTICES * pixels, shared);
      add_sums(tile, partial + (long long)item * VERTICES * (channels + 1), index == slice, shared);
    }
  }
}

// partial [batch, slices, 12, channels + 1] -> sums [batch, 12, channels] and masses [batch, 12].
template <int LANES = 32>
__global__ void __launch_bounds__(THREADS) gather_slices(const float* __restrict__ partial, float* __restrict__ sums,
                                                         float* __restrict__ masses, int batch, int channels,
                                                         int slices) {
  constexpr int WARPS = THREADS / LANES;
  __shared__ float shares[WARPS][LANES];
  const int lane = threadIdx.x % LANES, warp = threadIdx.x / LANES;
  const int length = gcu::VERTICES * (channels + 1), pieces = steps_over(length, LANES);
  for (int item = blockIdx.x; item < batch * pieces; item += gridDim.x) {
    const long long image = item / pieces;
    const int place = item % pieces * LANES + lane;
    float total = 0;
#pragma unroll 4
    for (int s = warp; s < slices; s += WARPS) total += place < length ? partial[(image * slices + s) * length + place] : 0;
    shares[warp][lane] = total;
    __syncthreads();
    if (warp == 0 && place < length) {
      for (int w = 1; w < WARPS; ++w) total += shares[w][lane];
      const long long vertex = image * gcu::VERTICES + place / (channels + 1);
      const int channel = place % (channels + 1);
      (channel < channels ? sums[vertex * channels + channel] : masses[vertex]) = total;
    }
    __syncthreads();
  }
}

}  // namespace hullspot
