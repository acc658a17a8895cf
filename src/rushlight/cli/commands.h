// What the `rushlight` command does.
#pragma once

#include <cstdio>

#include "rushlight/api/model.h"

namespace rushlight::cli {

inline constexpr int64_t kMostRuns = 10'000'000;

/// The options of all subcommands.
struct Options {
  std::string model, method = "forward";
  std::vector<std::string> inputs, outputs, shapes;
  bool optimize = true;

  int callers = 1, warmup = 3;
  int64_t runs = 0;  // Of all callers together. Zero means as many as fit in `seconds`.
  double seconds = 2;

  bool show_code = false, show_graph = false;
};

void run(const Options& options);
void bench(const Options& options);
void inspect(const Options& options);

/// For the CPU. Warns of a model in training mode.
Model open_to_run(const Options& options);

/// Runs the method. An error says what each input was, under the name of its origin.
std::vector<Tensor> run_named(const Method& method, const NamedTensors& inputs);

NamedTensors load_inputs(const std::vector<std::string>& paths);

template <class... Args>
void print_line(std::string_view pattern, const Args&... args) {
  std::puts(format(pattern, args...).c_str());
}

}  // namespace rushlight::cli
