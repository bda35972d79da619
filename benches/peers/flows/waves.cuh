// The peer of ../../compare/flows/waves.rs. The number of steps is known, so all are in one graph.
#pragma once

#include <cmath>

#include "launch.cuh"
#include "request.cuh"

namespace waves {

constexpr unsigned STEPS = 200, RANGE = 40;
constexpr float COURANT = 0.7f;

// Adds to four cells of `field` what `curl` gives for each of 0 to 3.
template <class Curl>
__device__ void turn(float* field, unsigned i, Curl curl) {
  Pack<float> cells = load(field, i);
#pragma unroll
  for (int k = 0; k < 4; k++) cells.at[k] = fmaf(COURANT, curl(k), cells.at[k]);
  store(field, i, cells);
}

__global__ void __launch_bounds__(THREADS) turn_hx(unsigned n, unsigned side, const float* __restrict__ ez, float* hx) {
  const unsigned i = 4 * thread_index();
  if (i >= n) return;
  const Pack<float> own = load(ez, i), below = i + side < n ? load(ez, i + side) : Pack<float>{};
  turn(hx, i, [&](int k) { return own.at[k] - below.at[k]; });
}

__global__ void __launch_bounds__(THREADS) turn_hy(unsigned n, unsigned side, const float* __restrict__ ez, float* hy) {
  const unsigned i = 4 * thread_index();
  if (i >= n) return;
  const Pack<float> own = load(ez, i);
  const float right = (i + 4) % side ? ez[i + 4] : 0;
  turn(hy, i, [&](int k) { return (k < 3 ? own.at[k + 1] : right) - own.at[k]; });
}

__global__ void __launch_bounds__(THREADS)
    turn_ez(unsigned n, unsigned side, const float* __restrict__ hx, const float* __restrict__ hy, float* ez) {
  const unsigned i = 4 * thread_index();
  if (i >= n) return;
  const Pack<float> x = load(hx, i), y = load(hy, i), above = i >= side ? load(hx, i - side) : Pack<float>{};
  const float left = i % side ? hy[i - 1] : 0;
  turn(ez, i, [&](int k) { return (y.at[k] - (k > 0 ? y.at[k - 1] : left)) - (x.at[k] - above.at[k]); });
}

inline void answer(Request& r) {
  const unsigned n = r.n, side = std::lround(std::sqrt(n)), antenna = n / 2 + side / 2, blocks = blocks_for(n / 4);
  const float* kept = r.upload(tabulate(n, [](size_t i) { return 1 - input<float>(i, 1) / 65536; }));
  float *hx = r.zeros<float>(n), *hy = r.zeros<float>(n), *ez = r.zeros<float>(n), *trace = r.zeros<float>(STEPS);

  const Branch branch;
  Replay run;
  run.capture([&](cudaStream_t stream) {
    for (float* field : {hx, hy, ez}) clear(field, n, stream);
    for (unsigned time = 0; time < STEPS; time++) {
      turn_hx<<<blocks, THREADS, 0, branch.fork(stream)>>>(n, side, ez, hx);
      turn_hy<<<blocks, THREADS, 0, stream>>>(n, side, ez, hy);
      branch.join(stream);
      turn_ez<<<blocks, THREADS, 0, stream>>>(n, side, hx, hy, ez);
      for_each(stream, n, [] __device__(unsigned, float kept, float& ez) { ez *= kept; }, kept, ez);
      single(stream, [=] __device__ { ez[antenna] += float(time % 32) - 15.5f; });
      single(stream, [=] __device__ { trace[time] = ez[antenna + RANGE]; });
    }
  });
  r.measure(run, [&] { return Outcome{digest(digest(0, trace, STEPS), ez, n)}; });
}

}  // namespace waves
