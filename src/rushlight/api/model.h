// Saved models: opening, inspecting and running them.
#pragma once

#include <map>

#include "rushlight/core/named_tensors.h"
#include "rushlight/ir/datum.h"

namespace rushlight {

namespace ir {
class Function;
struct Module;
}  // namespace ir

/// What an ONNX file declares of an input.
struct InputType {
  DType dtype;
  Shape sizes;  // -1 where a size is free.
};

/// One method of a model, which it keeps alive. Any number of threads may call it at once.
class Method {
 public:
  /// Takes tensors alone. A 0-d one may stand for a number, and a tuple or a list takes as many as
  /// it needs. Gives each tensor in the result, at any depth and in order, and each number as a 0-d
  /// tensor.
  std::vector<Tensor> run(TensorList inputs) const;
  /// Takes and gives any values. Missing arguments take their defaults.
  ir::Datum call(std::vector<ir::Datum> arguments) const;

  const std::string& name() const;
  std::vector<std::string> parameter_names() const;
  /// One for each parameter, or none unless the file declares them all.
  const std::vector<InputType>& input_types() const { return input_types_; }
  /// Random inputs, of the declared types or else of sizes that suit the first layer. It runs the
  /// method to find ones that it takes, and throws if it finds none.
  std::vector<Tensor> example_inputs() const;
  /// As "forward(x: Tensor, scale: float = 1.0) -> Tensor".
  std::string signature() const;
  /// As Python-like source.
  std::string code() const;
  /// What runs, after inlining and fusion.
  std::string graph() const;

 private:
  friend class Model;
  Method(std::shared_ptr<const ir::Function> function, std::vector<InputType> input_types);

  std::shared_ptr<const ir::Function> function_;
  std::vector<InputType> input_types_;
};

struct ModelOptions {
  /// Whether a model in eval mode is frozen and optimised for inference. It then has no gradients,
  /// no state dict and no training mode.
  bool optimize = true;
  /// Where the tensors go, if not where they were.
  std::optional<Device> device;
};

/// An .rl or an ONNX model. Copies share it.
class Model {
 public:
  /// The file's content decides its format. Errors name the file.
  static Model load(const std::string& path, const ModelOptions& options = {});
  /// From a copy of a file's bytes.
  static Model load_from_memory(std::string_view bytes, const ModelOptions& options = {});

  /// Runs a `forward` that gives one tensor.
  template <std::convertible_to<Tensor>... Inputs>
  Tensor operator()(const Inputs&... inputs) const {
    return run_for_one({Tensor(inputs)...});
  }
  /// `method("forward").run(inputs)`.
  std::vector<Tensor> run(TensorList inputs) const;

  Method method(std::string_view name) const;
  std::vector<Method> methods() const;

  /// The class that the model was made from.
  const std::string& type_name() const;
  bool is_optimized() const { return is_optimized_; }
  bool is_training() const;
  /// What `jit.save` was given as `_extra_files`.
  const std::map<std::string, std::string>& extra_files() const { return extra_files_; }

  // These throw if the model is optimised.

  /// The parameters and buffers themselves, not copies.
  NamedTensors state_dict() const;
  std::vector<Tensor> parameters() const;
  void train(bool training = true) const;
  /// As an .rl file, which is replaced in one step.
  void save(const std::string& path) const;

 private:
  Model() = default;
  /// From the file `name`, or from `bytes` if there are any.
  static Model open(const std::string& name, std::optional<std::string_view> bytes,
                    const ModelOptions& options);
  Tensor run_for_one(TensorList inputs) const;
  const ir::Module& unoptimized() const;

  std::shared_ptr<ir::Module> module_;
  std::map<std::string, std::string> extra_files_;
  std::vector<InputType> input_types_;
  std::optional<Method> forward_;  // Callers would contend for a new one's reference count.
  bool is_optimized_ = false;
};

/// A state dict as an .rl file with no methods, whose `state_dict()` Python gives after `jit.load`.
void save_state_dict(const NamedTensors& state, const std::string& path);
/// That of any .rl file.
NamedTensors load_state_dict(const std::string& path);

}  // namespace rushlight
