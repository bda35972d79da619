// The kernel that the flow and launch peers run, with its node.
#pragma once

#include "peer.cuh"

// Four elements to a thread, as 16-byte accesses. `n` is a multiple of four.
__global__ void saxpy_by_four(unsigned n, float a, const float4* x, float4* y) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n / 4) return;
  float4 from = x[i], to = y[i];
  y[i] = {a * from.x + to.x, a * from.y + to.y, a * from.z + to.z, a * from.w + to.w};
}

struct SaxpyNode {
  unsigned n;
  float a;
  float *x, *y;
  void* arguments[4] = {&n, &a, &x, &y};
  cudaKernelNodeParams params{(void*)saxpy_by_four, dim3((n / 4 + 255) / 256), dim3(256), 0, arguments, nullptr};
};

inline void verify_saxpy(const float* y, size_t n) {
  verify(y, n, [](size_t i) { return 2 * input<float>(i, 1) + input<float>(i, 2); });
}
