// Hand-built CUDA graphs. Usage: graphs pinned|launch|launch-update N
#include "saxpy.cuh"

// The saxpy flow on pinned memory.
static int pinned(unsigned n) {
  size_t bytes = n * sizeof(float);
  float *host[2], *device[2];
  for (int k = 0; k < 2; k++) {
    CHECK(cudaMallocHost(&host[k], bytes));
    CHECK(cudaMalloc(&device[k], bytes));
    for (size_t i = 0; i < n; i++) host[k][i] = input<float>(i, k + 1);
  }

  Replay run;
  add_saxpy_flow(run.graph, n, host, device);
  run.instantiate();

  run();
  verify_saxpy(host[1], n);
  return serve(run);
}

// One small kernel, whose scalar may change before every launch.
static int launch(unsigned n, bool update) {
  Replay run;
  SaxpyNode saxpy{n, 2.0f, device_input<float>(n, 1), device_input<float>(n, 2)};
  cudaGraphNode_t kernel;
  CHECK(cudaGraphAddKernelNode(&kernel, run.graph, nullptr, 0, &saxpy.params));
  run.instantiate();

  run();
  verify_saxpy(saxpy.y, n);
  return serve([&] {
    if (update) {
      saxpy.a = -saxpy.a;
      CHECK(cudaGraphExecKernelNodeSetParams(run.exec, kernel, &saxpy.params));
    }
    run();
  });
}

int main(int argc, char** argv) {
  if (argc != 3) die("usage: graphs pinned|launch|launch-update N");
  std::string variant = argv[1];
  unsigned n = std::stoul(argv[2]);
  return variant == "pinned" ? pinned(n) : launch(n, variant == "launch-update");
}
