// The saxpy flow as Taskflow's users write it: std::vectors, and a CUDA graph that a task builds
// each time that it runs. Usage: taskflow saxpy N
#include <taskflow/taskflow.hpp>

#include <taskflow/cuda/cudaflow.hpp>

#include "saxpy.cuh"

int main(int argc, char** argv) {
  if (argc != 3) die("usage: taskflow saxpy N");
  unsigned n = std::stoul(argv[2]);
  std::vector<float> hx(n), hy(n);
  for (size_t i = 0; i < n; i++) hx[i] = input<float>(i, 1), hy[i] = input<float>(i, 2);
  float *dx, *dy;
  CHECK(cudaMalloc(&dx, n * sizeof(float)));
  CHECK(cudaMalloc(&dy, n * sizeof(float)));

  tf::Executor executor;
  tf::Taskflow taskflow;
  tf::cudaStream stream;
  taskflow.emplace([&] {
    tf::cudaGraph graph;
    auto up_x = graph.copy(dx, hx.data(), n), up_y = graph.copy(dy, hy.data(), n);
    auto down_x = graph.copy(hx.data(), dx, n), down_y = graph.copy(hy.data(), dy, n);
    graph.kernel((n / 4 + 255) / 256, 256, 0, saxpy_by_four, n, 2.0f, (const float4*)dx, (float4*)dy)
        .succeed(up_x, up_y)
        .precede(down_x, down_y);
    tf::cudaGraphExec exec(graph);
    stream.run(exec).synchronize();
  });
  auto run = [&] { executor.run(taskflow).get(); };

  run();
  verify_saxpy(hy.data(), n);
  return serve(run);
}
