// Enough of CUDA to run the kernels' own source on the CPU: a thread for each CUDA thread, one block at a time.
#pragma once

#include <math.h>
#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <thread>
#include <vector>

#define __global__ static  // AddressSanitizer guards a function's static arrays only if the function is static too.
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)

using std::min;

struct Index {
  unsigned x;
};
static thread_local Index threadIdx, blockIdx;
static const Index gridDim = {2};  // so few that a block takes several items
// Two, used in turn. With one, ThreadSanitizer takes a thread that wakes late to have waited for the next round too.
static pthread_barrier_t barriers[2];
static thread_local unsigned rounds;

static void __syncthreads() { pthread_barrier_wait(&barriers[rounds++ % 2]); }

static float half_to_float(unsigned short bits) {
  _Float16 value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

static unsigned short float_to_half(float value) {
  const _Float16 rounded = static_cast<_Float16>(value);
  unsigned short bits;
  std::memcpy(&bits, &rounded, sizeof bits);
  return bits;
}

template <typename Kernel>
static void simulate(unsigned count, Kernel kernel) {
  for (pthread_barrier_t& barrier : barriers) pthread_barrier_init(&barrier, nullptr, count);
  std::vector<std::thread> threads;
  for (unsigned thread = 0; thread < count; ++thread)
    threads.emplace_back([=] {
      threadIdx.x = thread;
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) {
        kernel();
        __syncthreads();
      }
    });
  for (std::thread& thread : threads) thread.join();
  for (pthread_barrier_t& barrier : barriers) pthread_barrier_destroy(&barrier);
}
