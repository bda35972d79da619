// The peers of ../../compare/flows/frames.rs: a stream each for uploads, kernels and downloads.
// Fused, the three steps are one kernel.
#pragma once

#include "launch.cuh"
#include "request.cuh"

namespace frames {

constexpr unsigned WIDTH = 3840, PIXELS = WIDTH * 2160, LANES = 4;

// Four channels of a byte each.
using Pixel = unsigned;

__device__ inline int channel(Pixel pixel, int number) { return pixel >> 8 * number & 255; }

template <class Channel>
__device__ Pixel pixel_of(Channel channel) {
  Pixel pixel = 0;
  for (int number = 0; number < 4; number++) pixel |= Pixel(min(max(channel(number), 0), 255)) << 8 * number;
  return pixel;
}

__device__ inline Pixel balance(Pixel raw) {
  const int gains[] = {280, 256, 230, 256};
  return pixel_of([&](int c) { return channel(raw, c) * gains[c] >> 8; });
}

__device__ inline Pixel tone(Pixel sharp) {
  return pixel_of([&](int c) {
    const int level = channel(sharp, c);
    return level * level * (768 - 2 * level) >> 16;
  });
}

template <bool FUSED>
__global__ void __launch_bounds__(THREADS) sharpen(const Pixel* __restrict__ image, Pixel* __restrict__ out) {
  const unsigned i = 4 * thread_index(), col = i % WIDTH;
  if (i >= PIXELS) return;
  const auto before = [](Pixel pixel) { return FUSED ? balance(pixel) : pixel; };
  const Pack<Pixel> own = load(image, i), above = load(image, i >= WIDTH ? i - WIDTH : i),
                    below = load(image, i + WIDTH < PIXELS ? i + WIDTH : i);
  Pixel line[] = {image[col > 0 ? i - 1 : i], own.at[0], own.at[1], own.at[2], own.at[3], image[col + 4 < WIDTH ? i + 4 : i + 3]};
  for (Pixel& pixel : line) pixel = before(pixel);
  Pack<Pixel> result;
#pragma unroll
  for (int k = 0; k < 4; k++) {
    const Pixel up = before(above.at[k]), down = before(below.at[k]);
    const Pixel sharp = pixel_of([&](int c) {
      return 5 * channel(line[k + 1], c) - channel(line[k], c) - channel(line[k + 2], c) - channel(up, c) - channel(down, c);
    });
    result.at[k] = FUSED ? tone(sharp) : sharp;
  }
  store(out, i, result);
}

enum Stage { UPLOAD, COMPUTE, DOWNLOAD, STAGES };

struct Lane {
  Pixel *input, *output, *raw, *toned;
  Replay compute;
  cudaEvent_t ended[STAGES];
};

inline Lane make_lane(Request& r) {
  const auto image = [&] { return r.zeros<Pixel>(PIXELS); };
  Lane lane{r.pinned<Pixel>(PIXELS), r.pinned<Pixel>(PIXELS), image(), image()};
  for (unsigned i = 0; i < PIXELS; i++) lane.input[i] = scramble(i);
  for (cudaEvent_t& event : lane.ended) CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  Pixel *balanced = image(), *sharp = image();
  lane.compute.capture([&](cudaStream_t stream) {
    if (r.fused) return sharpen<true><<<blocks_for(PIXELS / 4), THREADS, 0, stream>>>(lane.raw, lane.toned);
    for_each(stream, PIXELS, [] __device__(unsigned, Pixel from, Pixel& to) { to = balance(from); }, read(lane.raw), balanced);
    sharpen<false><<<blocks_for(PIXELS / 4), THREADS, 0, stream>>>(balanced, sharp);
    for_each(stream, PIXELS, [] __device__(unsigned, Pixel from, Pixel& to) { to = tone(from); }, read(sharp), lane.toned);
  });
  return lane;
}

inline void answer(Request& r) {
  const std::vector<Lane> lanes = tabulate(LANES, [&](size_t) { return make_lane(r); });
  cudaStream_t streams[STAGES];
  for (cudaStream_t& stream : streams) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

  const auto send = [&](const Lane& lane, unsigned number) {
    std::fill_n(lane.input, WIDTH, scramble(number));
    for (int stage = 0; stage < STAGES; stage++) {
      if (stage > 0) CHECK(cudaStreamWaitEvent(streams[stage], lane.ended[stage - 1]));
      if (stage == UPLOAD) copy(lane.input, lane.raw, PIXELS, streams[stage]);
      if (stage == COMPUTE) CHECK(cudaGraphLaunch(lane.compute.exec, streams[stage]));
      if (stage == DOWNLOAD) copy(lane.toned, lane.output, PIXELS, streams[stage]);
      CHECK(cudaEventRecord(lane.ended[stage], streams[stage]));
    }
  };
  uint64_t first_rows;
  const auto show = [&](const Lane& lane) {
    CHECK(cudaEventSynchronize(lane.ended[DOWNLOAD]));
    for (unsigned col = 0; col < WIDTH; col++) first_rows = absorb(first_rows, lane.output[col]);
  };
  const auto run = [&] {
    first_rows = 0;
    for (unsigned number = 0; number < r.n + LANES; number++) {
      if (number >= LANES) show(lanes[number % LANES]);
      if (number < r.n) send(lanes[number % LANES], number);
    }
  };
  r.measure(run, [&] { return Outcome{digest(first_rows, lanes[0].output + 2 * WIDTH, PIXELS - 2 * WIDTH)}; });
}

}  // namespace frames
