// What every peer shares: hashes, and the dialogue with the benchmark.
#pragma once

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <string>
#include <type_traits>
#include <vector>

#ifdef __CUDACC__
#define ON_BOTH __host__ __device__
#else
#define ON_BOTH
#endif

[[noreturn]] inline void die(const std::string& why) {
  std::fprintf(stderr, "%s\n", why.c_str());
  std::exit(1);
}

// As in ../compare/measure.rs.
ON_BOTH inline unsigned scramble(size_t i) {
  uint64_t x = (i + 1) * 0x9e3779b97f4a7c15;
  return (x ^ x >> 32) * 0xd6e8feb86659fd93 >> 32;
}

// Adds a word to a digest, as in ../compare/measure.rs.
ON_BOTH inline uint64_t absorb(uint64_t digest, uint64_t word) {
  return ((digest << 23 | digest >> 41) ^ word) * 0x9e3779b97f4a7c15 + 1;
}

// The microseconds that `run` takes. Destroying what it returns is not counted.
template <class Run>
double timed(Run& run) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  const auto elapsed = [&] { return std::chrono::duration<double, std::micro>(Clock::now() - start).count(); };
  if constexpr (std::is_void_v<decltype(run())>) {
    run();
    return elapsed();
  } else {
    const auto kept = run();
    return elapsed();
  }
}

// Says that it is ready. Then, for each count on standard input, times that many runs and prints
// their median in microseconds. It returns at anything else, which is a request for another case.
// `prepare` comes before each run, and is not timed.
template <class Prepare, class Run>
int serve_prepared(Prepare prepare, Run run) {
  std::cout << "ready" << std::endl;
  for (size_t count; std::isdigit((std::cin >> std::ws).peek()) && std::cin >> count;) {
    std::vector<double> times(count);
    for (double& time : times) prepare(), time = timed(run);
    std::sort(times.begin(), times.end());
    std::cout << times[count / 2] << std::endl;
  }
  return 0;
}

template <class Run>
int serve(Run run) {
  return serve_prepared([] {}, run);
}

// The same, after a digest of the result, for the benchmark to check.
template <class Run>
int serve(uint64_t digest, Run run) {
  std::cout << digest << ' ';
  return serve(run);
}

// The next word of a request.
template <class T>
T next() {
  T word;
  if (!(std::cin >> word)) die("the request is incomplete");
  return word;
}

// For a program with several cases: calls `handle` with the first word of each request.
template <class Handle>
int serve_requests(Handle handle) {
  serve([] {});
  for (std::string request; std::cin >> request;) handle(request);
  return 0;
}
