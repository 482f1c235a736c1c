// What both kernels share: reading and writing runs of neighbouring values, in FP16 or FP32.
// No header is included, so NVRTC needs no toolkit.
#pragma once

namespace hullspot {

// Every kernel takes blocks of this size, and walks its work in steps of the grid. Any grid gives the same result.
constexpr int THREADS = 256;
constexpr int RUN = 4;

struct Half {
  unsigned short bits;
};

#ifdef __CUDACC__
__device__ inline float half_to_float(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__device__ inline unsigned short float_to_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif

__device__ inline float widen(float value) { return value; }
__device__ inline float widen(Half value) { return half_to_float(value.bits); }
__device__ inline void narrow(float value, float& stored) { stored = value; }
__device__ inline void narrow(float value, Half& stored) { stored.bits = float_to_half(value); }

// Its alignment makes a copy of it one vector instruction.
template <typename T, int N = RUN>
struct alignas(sizeof(T) * N) Run {
  T at[N];
};

// Whether, in rows of this length, every run of N that starts at a multiple of N is whole and aligned.
template <int N, typename T>
__device__ inline bool runs_are_aligned(const T* tensor, int length) {
  return length % N == 0 && reinterpret_cast<unsigned long long>(tensor) % (sizeof(T) * N) == 0;
}

// N values of a row from `first`, a multiple of N. Those outside the row are zeros.
template <int N, typename T>
__device__ inline Run<float, N> load_run(const T* __restrict__ row, int first, int length, bool aligned) {
  Run<float, N> values = {};
  if (!aligned) {
#pragma unroll
    for (int i = 0; i < N; ++i)
      if (first + i >= 0 && first + i < length) values.at[i] = widen(row[first + i]);
  } else if (first >= 0 && first < length) {
    const Run<T, N> stored = *reinterpret_cast<const Run<T, N>*>(row + first);
#pragma unroll
    for (int i = 0; i < N; ++i) values.at[i] = widen(stored.at[i]);
  }
  return values;
}

// `first` lies in the row. Values past its end are dropped.
template <int N, typename T>
__device__ inline void store_run(const Run<float, N>& values, T* __restrict__ row, int first, int length, bool aligned) {
  Run<T, N> stored;
#pragma unroll
  for (int i = 0; i < N; ++i) narrow(values.at[i], stored.at[i]);
  if (aligned) {
    *reinterpret_cast<Run<T, N>*>(row + first) = stored;
  } else {
#pragma unroll
    for (int i = 0; i < N; ++i)
      if (first + i < length) row[first + i] = stored.at[i];
  }
}

__device__ inline void add_run(Run<float>& total, const Run<float>& part) {
#pragma unroll
  for (int i = 0; i < RUN; ++i) total.at[i] += part.at[i];
}

__device__ inline int steps_over(int count, int step) { return (count + step - 1) / step; }

}  // namespace hullspot
