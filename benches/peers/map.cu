// In-place maps with cub::DeviceTransform, replayed as a graph.
// Usage: map saxpy|saxpy-unaligned|dscal|bytes N
#include <cub/device/device_transform.cuh>
#include <cuda/functional>

#include "peer.cuh"

// y[i] = op(x[i], y[i]), from element `skip` of both arrays on.
template <class T, class Op>
static int binary(size_t n, size_t skip, Op op) {
  T *x = device_input<T>(n + skip, 1) + skip, *y = device_input<T>(n + skip, 2) + skip;
  Replay run;
  run.capture([&](cudaStream_t stream) {
    CHECK(cub::DeviceTransform::Transform(cuda::std::make_tuple(x, y), y, int(n), op, stream));
  });
  run();
  verify(y, n, [&](size_t i) { return op(input<T>(i + skip, 1), input<T>(i + skip, 2)); });
  return serve(run);
}

template <class T, class Op>
static int unary(size_t n, Op op) {
  T* x = device_input<T>(n, 1);
  Replay run;
  run.capture([&](cudaStream_t stream) { CHECK(cub::DeviceTransform::Transform(x, x, int(n), op, stream)); });
  run();
  verify(x, n, [&](size_t i) { return op(input<T>(i, 1)); });
  return serve(run);
}

struct Saxpy {
  float a;
  __host__ __device__ float operator()(float x, float y) const { return a * x + y; }
};

struct Scale {
  double a;
  __host__ __device__ double operator()(double x) const { return a * x; }
};

struct Blend {
  __host__ __device__ uint8_t operator()(uint8_t x, uint8_t y) const { return (x + y) / 2; }
};

// This lets CUB use its fastest, bulk-copying kernel.
template <> struct cuda::proclaims_copyable_arguments<Saxpy> : cuda::std::true_type {};
template <> struct cuda::proclaims_copyable_arguments<Scale> : cuda::std::true_type {};
template <> struct cuda::proclaims_copyable_arguments<Blend> : cuda::std::true_type {};

int main(int argc, char** argv) {
  if (argc != 3) die("usage: map saxpy|saxpy-unaligned|dscal|bytes N");
  std::string variant = argv[1];
  size_t n = std::stoul(argv[2]);
  if (variant == "dscal") return unary<double>(n, Scale{1.0001});
  if (variant == "bytes") return binary<uint8_t>(n, 0, Blend{});
  return binary<float>(n, variant == "saxpy-unaligned", Saxpy{2.0f});
}
