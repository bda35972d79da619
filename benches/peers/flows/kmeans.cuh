// The peers of ../../compare/flows/kmeans.rs. Fused, a pass is one kernel, whose last block updates
// the centres and tests.
#pragma once

#include "launch.cuh"
#include "loop.cuh"

namespace kmeans {

constexpr unsigned MOST_PASSES = 20;

template <unsigned D>
struct alignas(D < 4 ? 4 * D : 16) Point {
  float at[D];
};

// All zeros at the start.
struct State {
  unsigned passes, arrivals, moved;

  __device__ bool end_pass(bool any_moved) { return ++passes < MOST_PASSES && any_moved; }
};

// Every thread of a block calls the methods together, except for `nearest`.
template <unsigned D, unsigned K>
struct Problem {
  // Each cluster has a total for each coordinate, and then its number of points.
  static constexpr unsigned TOTALS = K * (D + 1);

  unsigned n;
  const Point<D>* points;
  Point<D>* centres;
  unsigned *clusters, *totals;
  State* state;

  __device__ const Point<D>* share_centres() const {
    __shared__ Point<D> shared[K];
    for (unsigned k = threadIdx.x; k < K * D; k += THREADS) shared[k / D].at[k % D] = centres[k / D].at[k % D];
    __syncthreads();
    return shared;
  }

  __device__ static unsigned nearest(const Point<D>& point, const Point<D>* centres) {
    unsigned best = 0;
    float least = INFINITY;
#pragma unroll 8
    for (unsigned k = 0; k < K; k++) {
      const Point<D> centre = centres[k];
      float distance = 0;
      for (unsigned axis = 0; axis < D; axis++) {
        const float gap = point.at[axis] - centre.at[axis];
        distance = fmaf(gap, gap, distance);
      }
      if (distance < least) best = k, least = distance;
    }
    return best;
  }

  // Sums in shared memory first. `cluster_of` takes an index and its point.
  template <class ClusterOf>
  __device__ void accumulate(ClusterOf cluster_of) const {
    __shared__ unsigned own[TOTALS];
    for (unsigned k = threadIdx.x; k < TOTALS; k += THREADS) own[k] = 0;
    __syncthreads();
    for (unsigned i = thread_index(); i < n; i += thread_count()) {
      const Point<D> point = points[i];
      unsigned* sums = own + cluster_of(i, point) * (D + 1);
      for (unsigned axis = 0; axis < D; axis++) atomicAdd(sums + axis, unsigned(point.at[axis]));
      atomicAdd(sums + D, 1);
    }
    __syncthreads();
    for (unsigned k = threadIdx.x; k < TOTALS; k += THREADS) atomicAdd(totals + k, own[k]);
  }

  // Returns whether any centre moved, and clears the totals for the next pass.
  __device__ bool update() const {
    bool moved = false;
    for (unsigned k = threadIdx.x; k < K * D; k += THREADS) {
      const unsigned *sums = totals + k / D * (D + 1), count = __ldcg(sums + D);
      const float mean = float(__ldcg(sums + k % D)) / float(count);
      if (float& old = centres[k / D].at[k % D]; count > 0 && mean != old) old = mean, moved = true;
    }
    moved = __syncthreads_or(moved);
    for (unsigned k = threadIdx.x; k < TOTALS; k += THREADS) totals[k] = 0;
    return moved;
  }
};

template <class P>
__global__ void __launch_bounds__(THREADS) assign(P p) {
  const auto* centres = p.share_centres();
  for (unsigned i = thread_index(); i < p.n; i += thread_count()) {
    const auto point = p.points[i];
    p.clusters[i] = P::nearest(point, centres);
  }
}

template <class P>
__global__ void __launch_bounds__(THREADS) accumulate(P p) {
  p.accumulate([&](unsigned i, const auto&) { return p.clusters[i]; });
}

template <class P>
__global__ void __launch_bounds__(THREADS) update(P p) {
  const bool moved = p.update();
  if (threadIdx.x == 0) p.state->moved = moved;
}

template <class Tell>
__global__ void test(State* state, Tell tell) {
  tell(state->end_pass(state->moved));
}

template <class P, class Tell>
__global__ void __launch_bounds__(THREADS) whole_pass(P p, Tell tell) {
  const auto* centres = p.share_centres();
  p.accumulate([&](unsigned i, const auto& point) { return p.clusters[i] = P::nearest(point, centres); });
  __syncthreads();
  if (!__syncthreads_or(threadIdx.x == 0 && arrives_last(p.state->arrivals))) return;
  const bool moved = p.update();
  if (threadIdx.x == 0) tell(p.state->end_pass(moved));
}

template <unsigned D, unsigned K>
void answer(Request& r) {
  using P = Problem<D, K>;
  const unsigned n = r.n;
  const float* coordinates = r.upload(tabulate(size_t(n) * D, [](size_t i) { return float(scramble(i) >> 24); }));
  const P p{n, (const Point<D>*)coordinates, r.zeros<Point<D>>(K), r.zeros<unsigned>(n), r.zeros<unsigned>(P::TOTALS), r.zeros<State>(1)};

  // Several points to a thread make for fewer additions to the global totals.
  const unsigned summing_threads = n / 4;
  const auto start = [&](cudaStream_t stream) { copy(p.points, p.centres, K, stream), clear(p.state, 1, stream); };
  const auto pass = [&](cudaStream_t stream, auto tell) {
    if (r.fused) return whole_pass<<<resident_blocks(whole_pass<P, decltype(tell)>, summing_threads), THREADS, 0, stream>>>(p, tell);
    assign<<<resident_blocks(assign<P>, n), THREADS, 0, stream>>>(p);
    accumulate<<<resident_blocks(accumulate<P>, summing_threads), THREADS, 0, stream>>>(p);
    update<<<1, THREADS, 0, stream>>>(p);
    test<<<1, 1, 0, stream>>>(p.state, tell);
  };
  r.measure(loop(r, start, pass), [&] { return Outcome{digest(digest(download(p.state).passes, p.centres, K), p.clusters, n)}; });
}

}  // namespace kmeans
