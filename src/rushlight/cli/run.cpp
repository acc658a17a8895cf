#include "rushlight/api/npy.h"
#include "rushlight/api/tensors.h"
#include "rushlight/cli/commands.h"

namespace rushlight::cli {
namespace {

/// One name serves any number of results: "out.npy", "out.1.npy", "out.2.npy".
std::vector<std::string> paths_for(size_t count, std::vector<std::string> paths) {
  RL_CHECK_AS(Value, count > 0 && (paths.size() == 1 || paths.size() == count),
              "the model gives {} results, but {} output files are named", count, paths.size());
  const std::string stem =
      paths[0].substr(0, paths[0].size() - (paths[0].ends_with(".npy") ? 4 : 0));
  while (paths.size() < count) paths.push_back(format("{}.{}.npy", stem, paths.size()));
  return paths;
}

}  // namespace

void run(const Options& options) {
  const NamedTensors inputs = load_inputs(options.inputs);
  const std::vector<Tensor> results =
      run_named(open_to_run(options).method(options.method), inputs);
  if (options.outputs.empty()) {
    for (const Tensor& result : results) print_line("{}", ir::Datum(result));
    return;
  }
  const std::vector<std::string> paths = paths_for(results.size(), options.outputs);
  for (size_t i = 0; i < results.size(); ++i) {
    save_npy(results[i], paths[i]);
    print_line("{}: {}", paths[i], describe(results[i]));
  }
}

}  // namespace rushlight::cli
