// The peers of ../../compare/flows/chain.rs.
#pragma once

#include "launch.cuh"
#include "request.cuh"

namespace chain {

constexpr unsigned SMALL_STEPS = 128;

// Runs `enqueue`'s steps on an array in place.
template <class T, class Enqueue>
void measure(Request& r, Enqueue enqueue) {
  T *initial = r.upload(inputs<T>(r.n, 1)), *x = r.zeros<T>(r.n);
  Replay run;
  run.capture([&](cudaStream_t stream) { enqueue(stream, x); });
  r.measure(run, [&] { return Outcome{digest(0, x, r.n)}; }, [&] { copy(initial, x, r.n); });
}

// The large chain's steps with these numbers, one after another.
template <int... NUMBERS>
struct Steps {
  __device__ static float step(int number, float x) {
    switch (number) {
      case 0: return x - 100;
      case 1: return fabsf(x);
      case 2: return sqrtf(x);
      case 3: return fmaf(x, 1.7f, 0.3f);
      case 4: return x * x;
      case 5: return fminf(x, 400);
      case 6: return x * 0.6f;
      default: return floorf(x);
    }
  }
  __device__ void operator()(unsigned, float& x) const { ((x = step(NUMBERS, x)), ...); }
};

template <int... NUMBERS>
void enqueue(const Request& r, cudaStream_t stream, float* x) {
  if (r.fused) return for_each(stream, r.n, Steps<NUMBERS...>{}, x);
  (for_each(stream, r.n, Steps<NUMBERS>{}, x), ...);
}

inline void large(Request& r) {
  measure<float>(r, [&](cudaStream_t stream, float* x) { enqueue<0, 1, 2, 3, 4, 5, 6, 7>(r, stream, x); });
}

__device__ inline unsigned mix(unsigned key, unsigned x) { return (x ^ x >> 15) * 0x2c1b3c6d + key; }

// An element to a thread, since there are too few to fill the device.
__global__ void __launch_bounds__(THREADS) mix_all(unsigned n, unsigned* data) {
  const unsigned i = thread_index();
  if (i >= n) return;
  unsigned x = data[i];
#pragma unroll
  for (unsigned step = 0; step < SMALL_STEPS; step++) x = mix(step, x);
  data[i] = x;
}

inline void small(Request& r) {
  measure<unsigned>(r, [&](cudaStream_t stream, unsigned* x) {
    if (r.fused) return mix_all<<<blocks_for(r.n), THREADS, 0, stream>>>(r.n, x);
    for (unsigned step = 0; step < SMALL_STEPS; step++)
      for_each(stream, r.n, [=] __device__(unsigned, unsigned& x) { x = mix(step, x); }, x);
  });
}

}  // namespace chain
