// The peers of ../../compare/flows/cg.rs. Fused, a pass is three kernels: each dot product joins the
// step before it, and the test joins the second.
#pragma once

#include <cmath>

#include "dot.cuh"
#include "loop.cuh"

namespace cg {

constexpr unsigned MOST_PASSES = 100;
constexpr double TOLERANCE = 1e-16;

// All zeros at the start. An error is the residual's squared length.
struct State {
  double old_error, error, new_error, curvature;
  unsigned passes, arrivals;

  __device__ bool end_pass() {
    old_error = error, error = new_error, new_error = curvature = 0;
    return ++passes < MOST_PASSES && error > TOLERANCE;
  }
};

struct Matrix {
  const unsigned *starts, *columns;
  const double* values;

  __device__ double row_times(unsigned row, const double* x) const {
    double sum = 0;
    for (unsigned k = __ldg(starts + row), end = __ldg(starts + row + 1); k < end; k++)
      sum += __ldg(values + k) * __ldg(x + __ldg(columns + k));
    return sum;
  }
};

inline Matrix laplacian(Arena& arena, unsigned side) {
  std::vector<unsigned> starts{0}, columns;
  std::vector<double> values;
  for (unsigned cell = 0; cell < side * side; cell++) {
    const unsigned row = cell / side, col = cell % side;
    for (auto [r, c] : {std::pair{row - 1, col}, {row, col - 1}, {row, col}, {row, col + 1}, {row + 1, col}}) {
      if (r >= side || c >= side) continue;
      columns.push_back(r * side + c);
      values.push_back(columns.back() == cell ? 4 : -1);
    }
    starts.push_back(columns.size());
  }
  return {arena.upload(starts), arena.upload(columns), arena.upload(values)};
}

__global__ void __launch_bounds__(THREADS) multiply(unsigned n, Matrix a, const double* p, double* ap) {
  if (const unsigned row = thread_index(); row < n) ap[row] = a.row_times(row, p);
}

struct Descend {
  const State* state;
  __device__ void operator()(unsigned, double p, double ap, double& x, double& r) const {
    move(state->error / state->curvature, p, ap, x, r);
  }
  __device__ static void move(double step, double p, double ap, double& x, double& r) { x += step * p, r -= step * ap; }
};

struct Turn {
  const double *error, *new_error;
  __device__ void operator()(unsigned, double r, double& p) const { p = r + *new_error / *error * p; }
};

template <class Tell>
__global__ void test(State* state, Tell tell) {
  tell(state->end_pass());
}

__global__ void __launch_bounds__(THREADS) multiply_and_curve(unsigned n, Matrix a, const double* __restrict__ p, double* __restrict__ ap, State* state) {
  double sum = 0;
  for (unsigned row = thread_index(); row < n; row += thread_count()) sum += p[row] * (ap[row] = a.row_times(row, p));
  sum = block_reduce(sum, cuda::std::plus<>{});
  if (threadIdx.x == 0) atomicAdd(&state->curvature, sum);
}

template <class Tell>
__global__ void __launch_bounds__(THREADS)
    descend_and_test(unsigned n, const double* __restrict__ p, const double* __restrict__ ap, double* __restrict__ x, double* __restrict__ r, State* state, Tell tell) {
  const double step = state->error / state->curvature;
  double sum = 0;
  for (unsigned i = 2 * thread_index(); i < n; i += 2 * thread_count()) {
    Pack<double> ps = load(p, i), aps = load(ap, i), xs = load(x, i), rs = load(r, i);
    for (int k = 0; k < 2; k++) {
      Descend::move(step, ps.at[k], aps.at[k], xs.at[k], rs.at[k]);
      sum += rs.at[k] * rs.at[k];
    }
    store(x, i, xs), store(r, i, rs);
  }
  sum = block_reduce(sum, cuda::std::plus<>{});
  if (threadIdx.x != 0) return;
  atomicAdd(&state->new_error, sum);
  if (arrives_last(state->arrivals)) tell(state->end_pass());
}

inline void answer(Request& request) {
  const unsigned n = request.n;
  const Matrix a = laplacian(request, std::lround(std::sqrt(n)));
  const auto vector = [&] { return request.zeros<double>(n); };
  double *b = request.upload(inputs<double>(n, 1)), *x = vector(), *r = vector(), *p = vector(), *ap = vector();
  State* state = request.zeros<State>(1);
  const auto measure = dot(request, b, b, &state->error);
  const auto curve = dot(request, p, ap, &state->curvature);
  const auto remeasure = dot(request, r, r, &state->new_error);

  const Branch branch;
  const auto start = [&](cudaStream_t stream) {
    const cudaStream_t beside = branch.fork(stream);
    clear(x, n, beside), copy(b, r, n, beside), copy(b, p, n, beside);
    clear(state, 1, stream), measure(stream);
    branch.join(stream);
  };
  const auto pass = [&](cudaStream_t stream, auto tell) {
    if (request.fused) {
      multiply_and_curve<<<resident_blocks(multiply_and_curve, n), THREADS, 0, stream>>>(n, a, p, ap, state);
      descend_and_test<<<resident_blocks(descend_and_test<decltype(tell)>, n / 2), THREADS, 0, stream>>>(n, p, ap, x, r, state, tell);
      return for_each(stream, n, Turn{&state->old_error, &state->error}, read(r), p);
    }
    multiply<<<blocks_for(n), THREADS, 0, stream>>>(n, a, p, ap);
    curve(stream);
    for_each(stream, n, Descend{state}, read(p), read(ap), x, r);
    remeasure(stream);
    for_each(stream, n, Turn{&state->error, &state->new_error}, read(r), p);
    test<<<1, 1, 0, stream>>>(state, tell);
  };
  request.measure(loop(request, start, pass), [&] { return Outcome{download(state).passes, squared_length(x, n)}; });
}

}  // namespace cg
