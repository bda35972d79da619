// The peers of ../../compare/flows/saxpy.rs.
#pragma once

#include <cstring>

#include "../saxpy.cuh"
#include "launch.cuh"
#include "request.cuh"

namespace saxpy {

// Enough to keep the bus busy. On an H100, 132 and 1024 are no faster.
constexpr unsigned MAPPED_BLOCKS = 32;

// Works on the host's arrays across the bus, so nothing is copied and x does not go back.
__global__ void __launch_bounds__(THREADS) mapped(unsigned n, float a, const float4* __restrict__ x, float4* __restrict__ y) {
  for (unsigned i = thread_index(); i < n / 4; i += thread_count()) y[i] = saxpy_of(a, x[i], y[i]);
}

inline void answer(Request& r) {
  const unsigned n = r.n;
  const std::vector<float> initial[2] = {inputs<float>(n, 1), inputs<float>(n, 2)};
  float *host[2] = {r.pinned<float>(n), r.pinned<float>(n)}, *device[2] = {r.zeros<float>(n), r.zeros<float>(n)};
  Replay run;
  if (r.fused) {
    run.record([&](cudaStream_t stream) { mapped<<<MAPPED_BLOCKS, THREADS, 0, stream>>>(n, 2, (float4*)host[0], (float4*)host[1]); });
  } else {
    add_saxpy_flow(run.graph, n, host, device);
  }
  run.instantiate();

  const auto rewrite = [&] {
    for (int k = 0; k < 2; k++) std::memcpy(host[k], initial[k].data(), n * sizeof(float));
  };
  r.measure(run, [&] { return Outcome{digest(digest(0, host[0], n), host[1], n)}; }, rewrite, rewrite);
}

}  // namespace saxpy
