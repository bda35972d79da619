// One request of ../compare/algorithms/gpu.rs, `CASE SIZE CALLS`: its memory, and a graph that
// chains that many calls. The answer is the bytes of scratch memory and a digest of the result.
#pragma once

#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/tabulate.h>
#include <thrust/transform_reduce.h>

#include <cuda/std/functional>
#include <map>

#include "arena.cuh"
#include "elements.cuh"

template <class T>
uint64_t digest(const T* first, size_t n, ptrdiff_t step = 1) {
  const thrust::counting_iterator<size_t> zero(0);
  return absorb(n, thrust::transform_reduce(thrust::device, zero, zero + n, Term<T>{first, step}, uint64_t(0), cuda::std::plus<>{}));
}

// What a call is given. As in CUB, a call with no `scratch` only sets `bytes`.
struct Call {
  void* scratch;
  size_t bytes;
  cudaStream_t stream;
};

struct Trial : Arena {
  const int n = next<int>(), calls = next<int>();
  // Scratch memory that a case allocates for itself.
  size_t spare_bytes = 0;

  template <class T>
  T* spare() {
    spare_bytes += n * sizeof(T);
    return zeros<T>(n);
  }

  template <class T>
  const T* input(Pattern pattern, size_t seed, size_t len) {
    T* data = zeros<T>(len);
    thrust::tabulate(thrust::device, data, data + len, Draw<T>{pattern, len, seed});
    return data;
  }

  template <class T>
  const T* input(Pattern pattern, size_t seed = 1) {
    return input<T>(pattern, seed, n);
  }

  // `enqueue` takes a `Call&` and returns a status. `result` returns the digest.
  template <class Enqueue, class Result>
  void measure(Enqueue enqueue, Result result) {
    Replay run;
    Call call{nullptr, 0, run.stream};
    CHECK(enqueue(call));
    const size_t scratch_bytes = call.bytes + spare_bytes;
    call.scratch = zeros<char>(std::max<size_t>(call.bytes, 1));
    CHECK(cudaDeviceSynchronize());
    // Kernels are loaded by their first call, which is better made outside a capture.
    CHECK(enqueue(call));
    CHECK(cudaDeviceSynchronize());
    run.capture([&](cudaStream_t) {
      for (int i = 0; i < calls; i++) CHECK(enqueue(call));
    });
    run();
    std::cout << scratch_bytes << ' ';
    serve(result(), run);
  }

  // For a result that is all of one array.
  template <class T, class Enqueue>
  void measure(const T* out, size_t len, Enqueue enqueue) {
    measure(enqueue, [=] { return digest(out, len); });
  }
};

inline int serve_trials(const std::map<std::string, void (*)(Trial&)>& cases) {
  return serve_requests([&](const std::string& name) {
    if (!cases.count(name)) die("unknown case " + name);
    Trial trial;
    cases.at(name)(trial);
  });
}
