// What the subcommands share of opening a model and running it.
#include "rushlight/api/npy.h"
#include "rushlight/api/tensors.h"
#include "rushlight/cli/commands.h"

namespace rushlight::cli {

Model open_to_run(const Options& options) {
  Model model = Model::load(options.model, {.optimize = options.optimize, .device = Device()});
  if (model.is_training()) {
    std::fprintf(stderr, "rushlight: warning: %s was saved in training mode, and runs in it\n",
                 options.model.c_str());
  }
  return model;
}

NamedTensors load_inputs(const std::vector<std::string>& paths) {
  NamedTensors inputs;
  for (const std::string& path : paths) inputs.emplace_back(path, load_npy(path));
  return inputs;
}

std::vector<Tensor> run_named(const Method& method, const NamedTensors& inputs) {
  std::vector<Tensor> tensors;
  for (const auto& [name, tensor] : inputs) tensors.push_back(tensor);
  try {
    return method.run(tensors);
  } catch (const Error& error) {
    std::string message = error.what();
    for (const auto& [name, tensor] : inputs)
      message += format("\n{} is {}", name, describe(tensor));
    throw Error(error.kind(), message);
  }
}

}  // namespace rushlight::cli
