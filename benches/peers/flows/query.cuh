// The peer of ../../compare/flows/query.rs.
#pragma once

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_select.cuh>

#include "launch.cuh"
#include "request.cuh"

namespace query {

constexpr unsigned FIRST_DAY = 365, END_DAY = 730, LARGE = 300000, BAND = 8192, BANDS = 64;

struct IsLarge {
  __device__ bool operator()(unsigned sale) const { return sale >= LARGE; }
};

inline void answer(Request& r) {
  const unsigned n = r.n;
  const auto column = [&](unsigned number, unsigned limit) {
    return r.upload(tabulate(n, [=](size_t row) { return scramble(4 * row + number) % limit; }));
  };
  const unsigned *prices = column(0, 10000), *quantities = column(1, 50), *discounts = column(2, 30), *days = column(3, 4 * 365);
  const auto amounts = [&] { return r.zeros<unsigned>(n); };
  unsigned *gross = amounts(), *net = amounts(), *sales = amounts(), *large = amounts();
  unsigned *bands = r.zeros<unsigned>(BANDS), *count = r.zeros<unsigned>(1);
  uint64_t* revenue = r.zeros<uint64_t>(1);

  const auto total = r.with_scratch([=](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceReduce::Sum(scratch, bytes, sales, revenue, n, stream);
  });
  const auto band = r.with_scratch([=](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceHistogram::HistogramEven(scratch, bytes, sales, bands, BANDS + 1, 1u, 1 + BANDS * BAND, int(n), stream);
  });
  const auto list = r.with_scratch([=](void* scratch, size_t& bytes, cudaStream_t stream) {
    return cub::DeviceSelect::If(scratch, bytes, sales, large, count, n, IsLarge{}, stream);
  });
  const auto extend = [] __device__(unsigned, unsigned price, unsigned quantity, unsigned& gross) { gross = price * quantity; };
  const auto discount = [] __device__(unsigned, unsigned gross, unsigned off, unsigned& net) { net = gross * (100 - off) / 100; };
  const auto select = [] __device__(unsigned, unsigned net, unsigned day, unsigned& sale) { sale = day >= FIRST_DAY && day < END_DAY ? net : 0; };

  const Branch branches[2];
  Replay run;
  run.capture([&](cudaStream_t stream) {
    for_each(stream, n, extend, prices, quantities, gross);
    for_each(stream, n, discount, read(gross), discounts, net);
    for_each(stream, n, select, read(net), days, sales);
    total(branches[0].fork(stream));
    band(branches[1].fork(stream));
    list(stream);
    for (const Branch& branch : branches) branch.join(stream);
  });
  r.measure(run, [&] { return Outcome{digest(digest(download(revenue), bands, BANDS), large, download(count))}; });
}

}  // namespace query
