// Times the first launch of a chain of the first N of 100 kernels, and prints its microseconds.
// Usage: startup N
#include <utility>

#include "peer.cuh"

// As in ../compare/startup.rs.
__host__ __device__ unsigned mix(unsigned x, unsigned n) { return (x ^ x >> 7) * (2 * n + 3); }

template <unsigned N>
__global__ void step(unsigned* x) {
  x[threadIdx.x] = mix(x[threadIdx.x], N);
}

template <unsigned... N>
static void enqueue(std::integer_sequence<unsigned, N...>, unsigned count, unsigned* x, cudaStream_t stream) {
  ((N < count ? step<N><<<1, 256, 0, stream>>>(x) : void()), ...);
}

int main(int argc, char** argv) {
  if (argc != 2) die("usage: startup N");
  const unsigned count = std::stoul(argv[1]);
  unsigned *x, expected = 1;
  CHECK(cudaMalloc(&x, 256 * sizeof(unsigned)));
  CHECK(cudaMemcpy(x, std::vector<unsigned>(256, 1).data(), 256 * sizeof(unsigned), cudaMemcpyHostToDevice));
  CHECK(cudaDeviceSynchronize());

  auto start = std::chrono::steady_clock::now();
  Replay run;
  run.capture([&](cudaStream_t stream) { enqueue(std::make_integer_sequence<unsigned, 100>{}, count, x, stream); });
  run();
  std::cout << std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() << std::endl;

  for (unsigned n = 0; n < count; n++) expected = mix(expected, n);
  verify(x, 256, [&](size_t) { return expected; });
}
