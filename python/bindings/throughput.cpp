#include "throughput.h"

#include <nanobind/stl/vector.h>

#include "program_calls.h"
#include "rushlight/ops/create/copy.ops.h"
#include "rushlight/runtime/interpreter.h"
#include "rushlight/runtime/throughput.h"

namespace rushlight::python {
namespace {

/// With containers of their own, as the program may change those.
std::vector<ir::Datum> mapped(const std::vector<ir::Datum>& values,
                              FunctionRef<Tensor(const Tensor&)> change) {
  std::vector<ir::Datum> result;
  result.reserve(values.size());
  for (const ir::Datum& value : values) result.push_back(map_tensors(value, change));
  return result;
}

/// Each item of `calls` is a PreparedCall, which runs without the GIL, or a Python function.
Throughput measure(const nb::tuple& calls, int callers, int64_t warmup_calls, int64_t timed_calls,
                   const nb::callable& before_timing) {
  RL_CHECK(!calls.empty(), "the benchmark has no inputs; call add_input first");
  std::vector<std::pair<nb::handle, const PreparedCall*>> listed;
  for (const nb::handle call : calls) {
    listed.emplace_back(
        call, nb::isinstance<PreparedCall>(call) ? nb::inst_ptr<PreparedCall>(call) : nullptr);
  }
  const auto call = [&](int64_t number) {
    const size_t index = number % listed.size();
    if (!listed[index].second) {
      const HeldGil gil;
      listed[index].first();
      return;
    }
    // As in a server, each caller has inputs of its own. Its thread ends with the measurement.
    thread_local std::vector<std::vector<ir::Datum>> own;
    while (own.size() < listed.size()) {
      const PreparedCall* next = listed[own.size()].second;
      own.push_back(next ? mapped(next->arguments, [](const Tensor& t) { return clone(t); })
                         : std::vector<ir::Datum>());
    }
    run(*listed[index].second->function, mapped(own[index], std::identity()));
  };
  const auto start = [&] {
    const HeldGil gil;
    before_timing();
  };
  const auto poll = [] {
    const HeldGil gil;
    if (PyErr_CheckSignals() != 0) nb::raise_python_error();
  };
  const ReleasedGil released;
  return measure_throughput(call, {callers, warmup_calls, timed_calls, start, poll});
}

}  // namespace

void bind_throughput(nb::module_& module) {
  nb::class_<PreparedCall>(module, "_PreparedCall").def_ro("function", &PreparedCall::function);
  module.def("_prepare_call", [](const std::vector<std::shared_ptr<const ir::Function>>& overloads,
                                 const nb::args& positional, const nb::kwargs& named) {
    return prepare_call(overloads, positional, named);
  });
  nb::class_<Throughput>(module, "_Throughput")
      .def_ro("seconds", &Throughput::seconds)
      .def_prop_ro("calls", [](const Throughput& self) { return self.latencies.size(); })
      .def("mean_latency", &Throughput::mean_latency)
      .def("latency_percentile", &Throughput::latency_percentile);
  module.def("_measure_throughput", measure);
}

}  // namespace rushlight::python
