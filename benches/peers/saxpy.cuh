// The kernel that the flow and launch peers run, with its node.
#pragma once

#include "peer.cuh"

__device__ inline float4 saxpy_of(float a, float4 x, float4 y) {
  return {a * x.x + y.x, a * x.y + y.y, a * x.z + y.z, a * x.w + y.w};
}

// Four elements to a thread, as 16-byte accesses. `n` is a multiple of four.
__global__ void saxpy_by_four(unsigned n, float a, const float4* x, float4* y) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n / 4) y[i] = saxpy_of(a, x[i], y[i]);
}

struct SaxpyNode {
  unsigned n;
  float a;
  float *x, *y;
  void* arguments[4] = {&n, &a, &x, &y};
  cudaKernelNodeParams params{(void*)saxpy_by_four, dim3((n / 4 + 255) / 256), dim3(256), 0, arguments, nullptr};
};

// Two uploads, saxpy and two downloads. Each pair is x and y.
inline void add_saxpy_flow(cudaGraph_t graph, unsigned n, float* const host[2], float* const device[2]) {
  const size_t bytes = n * sizeof(float);
  SaxpyNode saxpy{n, 2.0f, device[0], device[1]};
  cudaGraphNode_t uploads[2], kernel, download;
  for (int k = 0; k < 2; k++)
    CHECK(cudaGraphAddMemcpyNode1D(&uploads[k], graph, nullptr, 0, device[k], host[k], bytes, cudaMemcpyHostToDevice));
  CHECK(cudaGraphAddKernelNode(&kernel, graph, uploads, 2, &saxpy.params));
  for (int k = 0; k < 2; k++)
    CHECK(cudaGraphAddMemcpyNode1D(&download, graph, &kernel, 1, host[k], device[k], bytes, cudaMemcpyDeviceToHost));
}

inline void verify_saxpy(const float* y, size_t n) {
  verify(y, n, [](size_t i) { return 2 * input<float>(i, 1) + input<float>(i, 2); });
}
