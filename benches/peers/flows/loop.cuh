// Runs a loop as a WHILE node, or from the host. `start` takes a stream and enqueues what comes
// first. `pass` takes a stream and a function, by which one of its threads says whether to go on.
#pragma once

#include <functional>

#include "request.cuh"

struct TellNode {
  cudaGraphConditionalHandle handle;
  __device__ void operator()(bool go) const {
    if (!go) cudaGraphSetConditional(handle, 0);
  }
};

// Writes to pinned memory, which saves a copy.
struct TellHost {
  bool* flag;
  __device__ void operator()(bool go) const { *flag = go; }
};

template <class Start, class Pass>
Replay while_node(Start start, Pass pass) {
  Replay all, body;
  all.capture([&](cudaStream_t stream) {
    start(stream);
    cudaStreamCaptureStatus capturing;
    const cudaGraphNode_t* before;
    size_t count;
    CHECK(cudaStreamGetCaptureInfo(stream, &capturing, nullptr, nullptr, &before, nullptr, &count));

    cudaGraphNodeParams params = {cudaGraphNodeTypeConditional};
    CHECK(cudaGraphConditionalHandleCreate(&params.conditional.handle, all.graph, 1, cudaGraphCondAssignDefault));
    params.conditional.type = cudaGraphCondTypeWhile;
    params.conditional.size = 1;
    cudaGraphNode_t node;
    CHECK(cudaGraphAddNode(&node, all.graph, before, nullptr, count, &params));
    CHECK(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, cudaStreamSetCaptureDependencies));

    body.graph = params.conditional.phGraph_out[0];
    body.record([&](cudaStream_t inner) { pass(inner, TellNode{params.conditional.handle}); });
  });
  return all;
}

template <class Start, class Pass>
std::function<void()> loop(Request& request, Start start, Pass pass) {
  if (request.form != "host-loop") return while_node(start, pass);
  bool* go = request.pinned<bool>(1);
  Replay first, body;
  first.capture(start);
  body.capture([&](cudaStream_t stream) { pass(stream, TellHost{go}); });
  return [=] {
    CHECK(cudaGraphLaunch(first.exec, body.stream));
    do body();
    while (*go);
  };
}
