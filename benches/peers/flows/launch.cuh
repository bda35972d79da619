// What the kernels of the flows share: 16-byte accesses, element-wise launches and reductions.
#pragma once

#include <cub/block/block_reduce.cuh>
#include <cuda/atomic>

#include "../peer.cuh"

constexpr unsigned THREADS = 256;

inline unsigned blocks_for(unsigned threads) { return (threads + THREADS - 1) / THREADS; }

// For a kernel that strides over its items: no more blocks than run at once.
template <class Kernel>
unsigned resident_blocks(Kernel kernel, unsigned items) {
  int multiprocessors, each;
  CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, THREADS, 0));
  return std::min<unsigned>(blocks_for(items), multiprocessors * each);
}

__device__ inline unsigned thread_index() { return blockIdx.x * THREADS + threadIdx.x; }
__device__ inline unsigned thread_count() { return gridDim.x * THREADS; }

// The elements of one 16-byte access. Every array's length is a multiple of this.
template <class T>
struct alignas(16) Pack {
  static constexpr unsigned LEN = 16 / sizeof(T);
  T at[LEN];
};

// `first` is an element's index, here and in `store`.
template <class T>
__device__ Pack<T> load(const T* data, unsigned first) {
  return *reinterpret_cast<const Pack<T>*>(data + first);
}

template <class T>
__device__ void store(T* data, unsigned first, Pack<T> pack) {
  *reinterpret_cast<Pack<T>*>(data + first) = pack;
}

template <class T>
__device__ void store(const T*, unsigned, Pack<T>) {}

template <unsigned LEN, class Step, class... T>
__global__ void __launch_bounds__(THREADS) by_packs(unsigned n, Step step, T*... data) {
  const unsigned first = thread_index() * LEN;
  if (first >= n) return;
  [&](auto... packs) {
#pragma unroll
    for (unsigned k = 0; k < LEN; k++) step(first + k, packs.at[k]...);
    (store(data, first, packs), ...);
  }(load(data, first)...);
}

// Calls `step` with each index and that element of each array, and stores those that are not const.
// The compiler drops the load of an array that `step` only writes.
template <class Step, class... T>
void for_each(cudaStream_t stream, unsigned n, Step step, T*... data) {
  constexpr unsigned LEN = (Pack<T>::LEN | ...);
  static_assert(((Pack<T>::LEN == LEN) && ...));
  by_packs<LEN><<<blocks_for(n / LEN), THREADS, 0, stream>>>(n, step, data...);
}

template <class T>
const T* read(T* data) {
  return data;
}

template <class Step>
__global__ void once(Step step) {
  step();
}

template <class Step>
void single(cudaStream_t stream, Step step) {
  once<<<1, 1, 0, stream>>>(step);
}

// Every thread calls this. The first gets the result.
template <class T, class Op>
__device__ T block_reduce(T value, Op op) {
  using Reduce = cub::BlockReduce<T, THREADS>;
  __shared__ typename Reduce::TempStorage storage;
  return Reduce(storage).Reduce(value, op);
}

// One thread of each block calls this. The last to do so sees what the others wrote before, and sets
// the counter back to zero.
__device__ inline bool arrives_last(unsigned& arrivals) {
  cuda::atomic_ref<unsigned, cuda::thread_scope_device> counter(arrivals);
  if (counter.fetch_add(1, cuda::memory_order_acq_rel) != gridDim.x - 1) return false;
  counter.store(0, cuda::memory_order_relaxed);
  return true;
}

// A second stream, for the steps of a capture that are independent of the first's.
struct Branch {
  cudaStream_t stream;
  cudaEvent_t event;

  Branch() {
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  }
  cudaStream_t fork(cudaStream_t trunk) const { return order(trunk, stream), stream; }
  void join(cudaStream_t trunk) const { order(stream, trunk); }

 private:
  void order(cudaStream_t before, cudaStream_t after) const {
    CHECK(cudaEventRecord(event, before));
    CHECK(cudaStreamWaitEvent(after, event));
  }
};
