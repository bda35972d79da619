// One request of ../../compare/flows/mod.rs, `CASE FORM SIZE`. The form is `steps`, `fused` or
// `host-loop`. The answer is an outcome: its digest, and the bits of its estimate.
#pragma once

#include <bit>

#include "../arena.cuh"

struct Outcome {
  // Of the results that are the same on both sides.
  uint64_t digest;
  // A sum of those that depend on rounding.
  double estimate = 0;
};

template <class Make>
auto tabulate(size_t len, Make make) {
  std::vector<decltype(make(len))> values(len);
  for (size_t i = 0; i < len; i++) values[i] = make(i);
  return values;
}

template <class T>
std::vector<T> inputs(size_t len, unsigned seed) {
  return tabulate(len, [=](size_t i) { return input<T>(i, seed); });
}

// `data` may be on either side, here and in `digest` and `squared_length`.
template <class T>
std::vector<T> to_vector(const T* data, size_t len) {
  std::vector<T> values(len);
  CHECK(cudaMemcpy(values.data(), data, len * sizeof(T), cudaMemcpyDefault));
  return values;
}

template <class T>
uint64_t digest(uint64_t start, const T* data, size_t len) {
  for (unsigned word : to_vector(reinterpret_cast<const unsigned*>(data), len * sizeof(T) / 4)) start = absorb(start, word);
  return start;
}

template <class T>
double squared_length(const T* data, size_t len) {
  double sum = 0;
  for (double value : to_vector(data, len)) sum += value * value;
  return sum;
}

template <class T>
void copy(const T* from, T* to, size_t len, cudaStream_t stream = nullptr) {
  CHECK(cudaMemcpyAsync(to, from, len * sizeof(T), cudaMemcpyDefault, stream));
}

template <class T>
void clear(T* data, size_t len, cudaStream_t stream) {
  CHECK(cudaMemsetAsync(data, 0, len * sizeof(T), stream));
}

struct Request : Arena {
  const std::string form = next<std::string>();
  const bool fused = form == "fused";
  const unsigned n = next<unsigned>();

  // Gives a CUB call its scratch memory. `call` takes that, its size and a stream, and the result
  // takes only a stream.
  template <class Call>
  auto with_scratch(Call call) {
    size_t bytes = 0;
    CHECK(call(nullptr, bytes, nullptr));
    void* scratch = zeros<char>(std::max<size_t>(bytes, 1));
    return [=](cudaStream_t stream) {
      size_t room = bytes;
      CHECK(call(scratch, room, stream));
    };
  }

  // The outcome is that of a second run. `reset` puts back the inputs before it, and `prepare` comes
  // before each run that is timed.
  template <class Run, class Result, class Reset = void (*)(), class Prepare = void (*)()>
  void measure(Run run, Result result, Reset reset = [] {}, Prepare prepare = [] {}) {
    for (int i = 0; i < 2; i++) {
      reset();
      CHECK(cudaDeviceSynchronize());
      run();
    }
    CHECK(cudaGetLastError());
    const Outcome outcome = result();
    std::cout << outcome.digest << ' ' << std::bit_cast<uint64_t>(outcome.estimate) << ' ';
    serve_prepared(prepare, run);
  }
};
