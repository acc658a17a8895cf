#include "rushlight/api/model.h"

#include "rushlight/base/file.h"
#include "rushlight/core/grad_mode.h"
#include "rushlight/onnx/import/load.h"
#include "rushlight/ops/create/copy.ops.h"
#include "rushlight/runtime/inference/freeze.h"
#include "rushlight/runtime/model_file.h"

namespace rushlight {
namespace {

enum class Format : uint8_t { Native, Onnx };
constexpr int64_t kSignatureBytes = 16;

Format format_of(std::string_view start) {
  if (is_model_file(start)) return Format::Native;
  RL_CHECK_AS(
      Value, !start.starts_with("PK\3\4"),
      "this is a zip archive, as PyTorch writes. Convert a TorchScript file in Python, with "
      "rushlight.jit.save(rushlight.jit.load(source), target)");
  // ONNX has no signature, but its first field is the version of the format.
  RL_CHECK_AS(Value, start.starts_with('\x08'), "this is neither an .rl nor an ONNX model");
  return Format::Onnx;
}

void move_tensors(const ir::Module& root, Device device) {
  const NoGradGuard no_grad;
  ir::for_each_module(root, [&](const std::string&, const ir::Module& module) {
    for (const auto& slot : module.slots) {
      const ir::Datum value = slot->get();
      if (value.is_tensor()) value.tensor().set_data(to(value.tensor(), device));
    }
  });
}

std::vector<InputType> types_of(const std::vector<onnx::ValueInfo>& inputs) {
  std::vector<InputType> types;
  for (const onnx::ValueInfo& input : inputs) {
    const std::optional<DType> dtype = onnx::to_dtype(input.element_type);
    if (!dtype || !input.shape || !input.wrappers.empty()) return {};
    Shape& sizes = types.emplace_back(InputType{*dtype}).sizes;
    for (const onnx::Dimension& dimension : *input.shape) sizes.push_back(dimension.size);
  }
  return types;
}

}  // namespace

Model Model::load(const std::string& path, const ModelOptions& options) {
  return open(path, std::nullopt, options);
}

Model Model::load_from_memory(std::string_view bytes, const ModelOptions& options) {
  return open("the model in memory", bytes, options);
}

Model Model::open(const std::string& name, std::optional<std::string_view> bytes,
                  const ModelOptions& options) {
  const Format format = naming_file(
      name, [&] { return format_of(bytes ? *bytes : InputFile(name).start(kSignatureBytes)); });
  Model model;
  if (format == Format::Native) {
    const LoadOptions wanted{options.device, &model.extra_files_};
    model.module_ =
        bytes ? rushlight::load_from_memory(*bytes, name, wanted) : rushlight::load(name, wanted);
  } else {
    std::vector<onnx::ValueInfo> inputs;
    model.module_ =
        bytes ? onnx::load_from_memory(*bytes, name, &inputs) : onnx::load(name, &inputs);
    model.input_types_ = types_of(inputs);
    if (options.device) move_tensors(*model.module_, *options.device);
  }

  model.is_optimized_ = options.optimize && !model.is_training();
  if (model.is_optimized_) {
    std::vector<std::string> names;
    for (const auto& function : model.module_->methods) names.push_back(function->name());
    model.module_ = optimize_for_inference(*model.module_, std::move(names));
  }
  if (model.module_->method("forward")) model.forward_ = model.method("forward");
  return model;
}

std::vector<Tensor> Model::run(TensorList inputs) const {
  return forward_ ? forward_->run(inputs) : method("forward").run(inputs);
}

Tensor Model::run_for_one(TensorList inputs) const {
  const std::vector<Tensor> results = run(inputs);
  RL_CHECK_AS(Type, results.size() == 1, "the model gives {} results, so call it with run()",
              results.size());
  return results[0];
}

Method Model::method(std::string_view name) const {
  auto function = module_->method(name);
  RL_CHECK_AS(Key, function, "the model has no method '{}'", name);
  return {std::move(function), input_types_};
}

std::vector<Method> Model::methods() const {
  std::vector<Method> all;
  for (const auto& function : module_->methods) all.push_back({function, input_types_});
  return all;
}

const std::string& Model::type_name() const { return module_->type_name; }
bool Model::is_training() const { return module_->is_training(); }
void Model::train(bool training) const { unoptimized().set_training(training); }
void Model::save(const std::string& path) const {
  rushlight::save(unoptimized(), path, extra_files_);
}

const ir::Module& Model::unoptimized() const {
  RL_CHECK(!is_optimized_, "the model is optimised for inference; load it with optimize = false");
  return *module_;
}

}  // namespace rushlight
