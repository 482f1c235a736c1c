// Runs one call of the C interface in the simulator: tensors come on stdin, and the results go to stdout.
//   runner OPERATOR HALF OFFSET BATCH CHANNELS HEIGHT WIDTH [CLASSES SIDE [OUTPUTS]]
#include "simulator.h"

#include <cstdio>
#include <cstdlib>
#include <string>

#include "../../kernels/library/hullspot_kernels.cu"

// Memory of its exact size, so that one byte too far is caught. It starts as NaN, so that a value left unset is too.
struct Tensor {
  std::vector<char> memory;
  size_t offset;

  Tensor(size_t values, size_t size = sizeof(float), size_t skipped = 0)
      : memory((values + skipped) * size, -1), offset(skipped * size) {}
  float* data() { return static_cast<float*>(address()); }
  void* address() { return memory.data() + offset; }
  Tensor& read() {
    if (std::fread(address(), 1, memory.size() - offset, stdin) != memory.size() - offset) std::exit(2);
    return *this;
  }
  void write() { std::fwrite(address(), 1, memory.size() - offset, stdout); }
};

// A missing barrier and an overrun of shared memory, to show that the sanitizers see such faults here.
__global__ void faulty(int reach) {
  __shared__ volatile int values[hullspot::THREADS];
  __syncthreads();
  values[threadIdx.x] = 1;
  values[(threadIdx.x + 1) % hullspot::THREADS + reach] = 2;
}

int main(int count, char** arguments) {
  const std::string name = arguments[1];
  if (name == "thread" || name == "address") return launch(faulty, nullptr, int{name == "address"});
  const auto number = [&](int index) { return index < count ? std::atoi(arguments[index]) : 0; };
  const int half = number(2), skipped = number(3), batch = number(4), channels = number(5), height = number(6);
  const int width = number(7), classes = number(8), side = number(9), outputs = number(10), area = height * width;
  const size_t size = half ? 2 : 4;
  Tensor values(batch * channels * area, size, skipped);
  const hullspot_features features = {
      values.read().address(), half ? HULLSPOT_FP16 : HULLSPOT_FP32, batch, channels, height, width};

  if (name == "assign_vertices") {
    Tensor centres(12 * channels), sigma(12 * channels), workspace(hullspot_assign_workspace(features), 1);
    Tensor q(batch * 12 * area), sums(batch * 12 * channels), masses(batch * 12);
    centres.read(), sigma.read();
    const int status = hullspot_assign_vertices(features, centres.data(), sigma.data(), q.data(), sums.data(),
                                                masses.data(), workspace.data(), nullptr);
    q.write(), sums.write(), masses.write();
    return status;
  }
  Tensor supports(classes * channels * side * side), weight(outputs * channels), bias(outputs);
  Tensor out(batch * classes * (outputs ? outputs : channels) * area, size, skipped);
  supports.read(), weight.read(), bias.read();
  const int status =
      outputs ? hullspot_correlate_with_head(features, supports.data(), classes, side, weight.data(), bias.data(),
                                             outputs, out.address(), nullptr)
              : hullspot_correlate(features, supports.data(), classes, side, out.address(), nullptr);
  out.write();
  return status;
}
