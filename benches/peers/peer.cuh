// What the CUDA peers share: error checks, input data, and graphs to replay.
#pragma once

#include <cuda_runtime.h>

#include "peer.hpp"

#define CHECK(call)                                                            \
  do {                                                                         \
    if (cudaError_t status = (call))                                           \
      die(std::string(#call) + ": " + cudaGetErrorString(status));             \
  } while (0)

// A scrambled value from 0 to 255, as `input` in ../compare/measure.rs. Such values keep the
// checked results exact whether or not a multiply and an add are fused.
template <class T>
__host__ __device__ T input(size_t i, unsigned seed) {
  return T((unsigned(i) + seed) * 2654435761u >> 24);
}

template <class T>
__global__ void generate(T* data, size_t n, unsigned seed) {
  size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < n) data[i] = input<T>(i, seed);
}

template <class T>
T* device_input(size_t n, unsigned seed) {
  T* data;
  CHECK(cudaMalloc(&data, n * sizeof(T)));
  generate<<<(n + 255) / 256, 256>>>(data, n, seed);
  CHECK(cudaDeviceSynchronize());
  return data;
}

// `data` may be on either side.
template <class T, class Expected>
void verify(const T* data, size_t n, Expected expected) {
  std::vector<T> copy(n);
  CHECK(cudaMemcpy(copy.data(), data, n * sizeof(T), cudaMemcpyDefault));
  for (size_t i = 0; i < n; i++)
    if (copy[i] != expected(i)) die("wrong result at " + std::to_string(i));
}

// A graph that is instantiated once, with a stream to replay it on.
struct Replay {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t exec;

  Replay() {
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaGraphCreate(&graph, 0));
  }
  void instantiate() { CHECK(cudaGraphInstantiate(&exec, graph)); }
  template <class Enqueue>
  void record(Enqueue enqueue) {
    CHECK(cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, cudaStreamCaptureModeThreadLocal));
    enqueue(stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
  }
  template <class Enqueue>
  void capture(Enqueue enqueue) {
    record(enqueue);
    instantiate();
  }
  void operator()() const {
    CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaStreamSynchronize(stream));
  }
};
