// The peers of ../compare/flows. Requests are as in flows/request.cuh.
#include <map>

#include "flows/adam.cuh"
#include "flows/cg.cuh"
#include "flows/chain.cuh"
#include "flows/frames.cuh"
#include "flows/jacobi.cuh"
#include "flows/kmeans.cuh"
#include "flows/pricing.cuh"
#include "flows/query.cuh"
#include "flows/saxpy.cuh"
#include "flows/waves.cuh"

int main() {
  const std::map<std::string, void (*)(Request&)> cases = {
      {"chain-large", chain::large},
      {"chain-small", chain::small},
      {"saxpy", saxpy::answer},
      {"jacobi", jacobi::answer},
      {"cg", cg::answer},
      {"kmeans-2d", kmeans::answer<2, 16>},
      {"kmeans-16d", kmeans::answer<16, 32>},
      {"pricing", pricing::answer},
      {"frames", frames::answer},
      {"adam", adam::answer},
      {"query", query::answer},
      {"waves", waves::answer},
  };
  return serve_requests([&](const std::string& name) {
    if (!cases.count(name)) die("unknown case " + name);
    Request request;
    cases.at(name)(request);
  });
}
