// The memory of one case, in a program that serves several.
#pragma once

#include "peer.cuh"

template <class T>
T download(const T* scalar) {
  T value;
  CHECK(cudaMemcpy(&value, scalar, sizeof(T), cudaMemcpyDeviceToHost));
  return value;
}

class Arena {
  std::vector<void*> on_device, on_host;

 public:
  ~Arena() {
    for (void* allocation : on_device) CHECK(cudaFree(allocation));
    for (void* allocation : on_host) CHECK(cudaFreeHost(allocation));
  }

  template <class T>
  T* zeros(size_t len) {
    void* data;
    CHECK(cudaMalloc(&data, len * sizeof(T)));
    CHECK(cudaMemset(data, 0, len * sizeof(T)));
    on_device.push_back(data);
    return static_cast<T*>(data);
  }

  template <class T>
  T* upload(const std::vector<T>& values) {
    T* data = zeros<T>(values.size());
    CHECK(cudaMemcpy(data, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return data;
  }

  template <class T>
  T* pinned(size_t len) {
    void* data;
    CHECK(cudaMallocHost(&data, len * sizeof(T)));
    on_host.push_back(data);
    return static_cast<T*>(data);
  }
};
