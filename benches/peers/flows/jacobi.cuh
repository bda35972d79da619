// The peers of ../../compare/flows/jacobi.rs. The two arrays take turns as the source.
#pragma once

#include <cub/device/device_reduce.cuh>
#include <cuda/functional>

#include "launch.cuh"
#include "loop.cuh"

namespace jacobi {

constexpr unsigned ITERATIONS = 1000;
constexpr float TOLERANCE = 1e-6f;

// All zeros at the start.
struct State {
  unsigned passes, arrivals;
  // The bits of a float that is not negative, which order as it does.
  unsigned largest;
  float residual;

  __device__ bool end_pass() { return ++passes < ITERATIONS && residual > TOLERANCE; }
};

// Relaxes four elements, and returns their largest change.
__device__ inline float relax_four(unsigned n, const float* __restrict__ from, float* __restrict__ to, unsigned i) {
  const Pack<float> old = load(from, i);
  const float line[] = {i > 0 ? from[i - 1] : 0, old.at[0], old.at[1], old.at[2], old.at[3], i + 4 < n ? from[i + 4] : 0};
  Pack<float> relaxed;
  float largest = 0;
  for (int k = 0; k < 4; k++) {
    relaxed.at[k] = 0.25f * (line[k] + line[k + 2]) + 0.5f * old.at[k];
    largest = fmaxf(largest, fabsf(relaxed.at[k] - old.at[k]));
  }
  store(to, i, relaxed);
  return largest;
}

__global__ void __launch_bounds__(THREADS) relax(unsigned n, float* a, float* b, const State* state) {
  const bool flipped = state->passes % 2;
  if (const unsigned i = 4 * thread_index(); i < n) relax_four(n, flipped ? b : a, flipped ? a : b, i);
}

template <class Tell>
__global__ void test(State* state, Tell tell) {
  tell(state->end_pass());
}

template <class Tell>
__global__ void __launch_bounds__(THREADS) whole_pass(unsigned n, float* a, float* b, State* state, Tell tell) {
  const bool flipped = state->passes % 2;
  float largest = 0;
  for (unsigned i = 4 * thread_index(); i < n; i += 4 * thread_count())
    largest = fmaxf(largest, relax_four(n, flipped ? b : a, flipped ? a : b, i));
  largest = block_reduce(largest, cuda::maximum<>{});
  if (threadIdx.x != 0) return;
  atomicMax(&state->largest, __float_as_uint(largest));
  if (!arrives_last(state->arrivals)) return;
  state->residual = __uint_as_float(atomicExch(&state->largest, 0));
  tell(state->end_pass());
}

inline void answer(Request& r) {
  const unsigned n = r.n;
  float *initial = r.upload(inputs<float>(n, 1)), *a = r.zeros<float>(n), *b = r.zeros<float>(n), *change = r.zeros<float>(n);
  State* state = r.zeros<State>(1);
  const auto subtract = [] __device__(unsigned, float a, float b, float& change) { change = fabsf(a - b); };
  const auto measure = r.with_scratch([=](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceReduce::Reduce(scratch, bytes, change, &state->residual, n, cuda::maximum<>{}, 0.0f, stream);
  });

  const auto start = [&](cudaStream_t stream) { copy(initial, a, n, stream), clear(state, 1, stream); };
  const auto pass = [&](cudaStream_t stream, auto tell) {
    if (r.fused) return whole_pass<<<resident_blocks(whole_pass<decltype(tell)>, n / 4), THREADS, 0, stream>>>(n, a, b, state, tell);
    relax<<<blocks_for(n / 4), THREADS, 0, stream>>>(n, a, b, state);
    for_each(stream, n, subtract, read(a), read(b), change);
    measure(stream);
    test<<<1, 1, 0, stream>>>(state, tell);
  };
  r.measure(loop(r, start, pass), [&] {
    const State last = download(state);
    return Outcome{digest(digest(last.passes, &state->residual, 1), last.passes % 2 ? b : a, n)};
  });
}

}  // namespace jacobi
