// The peers of ../../compare/flows/pricing.rs. Fused, a path never leaves its registers.
#pragma once

#include <cmath>
#include <cub/device/device_reduce.cuh>
#include <cuda/std/functional>
#include <numbers>

#include "launch.cuh"
#include "request.cuh"

namespace pricing {

constexpr unsigned STEPS = 64;
constexpr float SPOT = 100, STRIKE = 105, RATE = 0.05f, VOLATILITY = 0.2f;
constexpr float TAU = 2 * std::numbers::pi, LN_2 = std::numbers::ln2, LOG2_E = std::numbers::log2e;

// What these functions are under `--use_fast_math`, which the other flows must not have.
#define FAST(name, instruction)                           \
  __device__ inline float name(float x) {                 \
    asm(instruction ".approx.ftz.f32 %0, %0;" : "+f"(x)); \
    return x;                                             \
  }
FAST(fast_sqrt, "sqrt")
FAST(fast_log2, "lg2")
FAST(fast_exp2, "ex2")
#undef FAST

__device__ inline float normal(size_t counter) {
  const auto uniform = [=](int half) { return float((scramble(2 * counter + half) >> 8) + 1) * 0x1p-24f; };
  return fast_sqrt(fmaxf(-2 * LN_2 * fast_log2(uniform(0)), 0)) * __cosf(TAU * (uniform(1) - 0.5f));
}

struct Advance {
  float drift, spread;
  __device__ void operator()(unsigned, float normal, float& price) const { price *= fast_exp2(LOG2_E * (drift + spread * normal)); }
};

__device__ inline float payoff(float price) { return fmaxf(price - STRIKE, 0); }

__global__ void __launch_bounds__(THREADS) whole_paths(unsigned n, Advance advance, float weight, float* value) {
  float sum = 0;
  for (unsigned path = thread_index(); path < n; path += thread_count()) {
    float price = SPOT;
#pragma unroll 8
    for (size_t step = 0; step < STEPS; step++) advance(path, normal(step * n + path), price);
    sum += payoff(price);
  }
  sum = block_reduce(sum, cuda::std::plus<>{});
  if (threadIdx.x == 0) atomicAdd(value, sum * weight);
}

inline void answer(Request& r) {
  const unsigned n = r.n;
  float *normals = r.zeros<float>(n), *prices = r.zeros<float>(n), *payoffs = r.zeros<float>(n), *value = r.zeros<float>(1);
  const Advance advance{(RATE - 0.5f * VOLATILITY * VOLATILITY) / STEPS, VOLATILITY / std::sqrt(float(STEPS))};
  const float weight = std::exp(-RATE) / n;
  const auto sum = r.with_scratch([=](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceReduce::Sum(scratch, bytes, payoffs, value, n, stream);
  });

  Replay run;
  run.capture([&](cudaStream_t stream) {
    if (r.fused) {
      clear(value, 1, stream);
      return whole_paths<<<resident_blocks(whole_paths, n), THREADS, 0, stream>>>(n, advance, weight, value);
    }
    for_each(stream, n, [] __device__(unsigned, float& price) { price = SPOT; }, prices);
    for (size_t step = 0; step < STEPS; step++) {
      for_each(stream, n, [first = step * n] __device__(unsigned path, float& drawn) { drawn = normal(first + path); }, normals);
      for_each(stream, n, advance, read(normals), prices);
    }
    for_each(stream, n, [] __device__(unsigned, float price, float& paid) { paid = payoff(price); }, read(prices), payoffs);
    sum(stream);
    single(stream, [=] __device__ { *value *= weight; });
  });
  r.measure(run, [&] { return Outcome{0, download(value)}; });
}

}  // namespace pricing
