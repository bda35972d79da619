// The peer of ../../compare/flows/adam.rs.
#pragma once

#include "dot.cuh"

namespace adam {

constexpr float RATE = 1e-3f, DECAY = 0.1f, BETA_1 = 0.9f, BETA_2 = 0.999f, EPSILON = 1e-8f, LONGEST_GRADIENT = 1;

struct State {
  float steps, rate, squares, scale;
};

inline void answer(Request& r) {
  const unsigned n = r.n;
  const auto centred = [&](unsigned seed, float scale) {
    return r.upload(tabulate(n, [=](size_t i) { return (input<float>(i, seed) - 127.5f) * scale; }));
  };
  const float *gradient = centred(1, 1e-3f), *initial = centred(2, 1e-6f);
  float *weights = r.zeros<float>(n), *means = r.zeros<float>(n), *variances = r.zeros<float>(n), *clipped = r.zeros<float>(n);
  State* state = r.zeros<State>(1);
  const auto measure = dot(r, gradient, gradient, &state->squares);

  const Branch branch;
  Replay run;
  run.capture([&](cudaStream_t stream) {
    const cudaStream_t beside = branch.fork(stream);
    single(beside, [=] __device__ {
      const float steps = ++state->steps;
      state->rate = RATE * sqrtf(1 - powf(BETA_2, steps)) / (1 - powf(BETA_1, steps));
    });
    for_each(beside, n, [] __device__(unsigned, float& w) { w *= 1 - RATE * DECAY; }, weights);
    measure(stream);
    single(stream, [=] __device__ { state->scale = fminf(LONGEST_GRADIENT / sqrtf(state->squares), 1); });
    for_each(stream, n, [=] __device__(unsigned, float g, float& clipped) { clipped = state->scale * g; }, gradient, clipped);
    for_each(branch.fork(stream), n, [] __device__(unsigned, float g, float& m) { m += (1 - BETA_1) * (g - m); }, read(clipped), means);
    for_each(stream, n, [] __device__(unsigned, float g, float& v) { v += (1 - BETA_2) * (g * g - v); }, read(clipped), variances);
    branch.join(stream);
    const auto descend = [=] __device__(unsigned, float m, float v, float& w) { w -= state->rate * m / (sqrtf(v) + EPSILON); };
    for_each(stream, n, descend, read(means), read(variances), weights);
  });

  const auto reset = [&] {
    copy(initial, weights, n);
    for_each(nullptr, n, [] __device__(unsigned, float& m, float& v) { m = 1e-5f, v = 1e-9f; }, means, variances);
    single(nullptr, [=] __device__ { state->steps = 1000; });
  };
  r.measure(run, [&] { return Outcome{0, squared_length(weights, n)}; }, reset);
}

}  // namespace adam
