// A dot product by CUB, with 16-byte accesses.
#pragma once

#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_reduce.cuh>
#include <cuda/std/functional>

#include "launch.cuh"
#include "request.cuh"

template <class T>
struct PackProduct {
  const T *x, *y;

  __device__ T operator()(unsigned pack) const {
    const Pack<T> a = load(x, pack * Pack<T>::LEN), b = x == y ? a : load(y, pack * Pack<T>::LEN);
    T sum = 0;
    for (unsigned k = 0; k < Pack<T>::LEN; k++) sum += a.at[k] * b.at[k];
    return sum;
  }
};

// The result takes a stream.
template <class T>
auto dot(Request& r, const T* x, const T* y, T* result) {
  return r.with_scratch([=, packs = r.n / Pack<T>::LEN](void* scratch, size_t& bytes, cudaStream_t stream) {
    const thrust::counting_iterator<unsigned> zero(0);
    return cub::DeviceReduce::TransformReduce(scratch, bytes, zero, result, packs, cuda::std::plus<>{}, PackProduct<T>{x, y}, T(0), stream);
  });
}
