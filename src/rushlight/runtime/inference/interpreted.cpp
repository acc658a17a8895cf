#include "rushlight/runtime/inference/interpreted.h"

#include "rushlight/base/scoped_value.h"
#include "rushlight/cpu/copy.h"
#include "rushlight/ir/evaluate.h"
#include "rushlight/ops/create/factories.ops.h"
#include "rushlight/ops/fusion/images.h"
#include "rushlight/ops/interceptor.h"

namespace rushlight::inference {
namespace {

using ir::Datum;

/// The node's result, with what `stand_in` gives in place of each placeholder.
Datum evaluate_with(const ir::Node& node, std::vector<Datum> inputs,
                    FunctionRef<Tensor(const Tensor&)> stand_in) {
  for (Datum& input : inputs) {
    input = map_tensors(input, [&](const Tensor& tensor) {
      return Placeholder::of(tensor) ? stand_in(tensor) : tensor;
    });
  }
  return evaluate(node, inputs)[0];
}

struct Interpreted final : Layer {
  explicit Interpreted(const ir::Node& node) : node(node) {}

  void run(Sources sources, const Target& target) const override {
    size_t next = 0;
    const Datum result = evaluate_with(node, inputs, [&](const Tensor&) {
      const size_t index = next++;
      return wrap(sources[index].data, geometries[index]);
    });
    cpu::copy(wrap(target.data, geometries.back()), unhide(result.tensor()));
  }

  std::string name() const override { return format("{} (interpreted)", node.op->name); }

  const ir::Node& node;
  std::vector<Datum> inputs;
  std::vector<Tensor> geometries;  // Of the sources, and then of the target.
};

}  // namespace

Tensor add_interpreted(Recorder& recorder, const ir::Node& node, ir::Operands inputs) {
  const ScopedValue<Interceptor*> eagerly(interceptor, nullptr);
  const auto layer = std::make_shared<Interpreted>(node);
  for (size_t i = 0; i < inputs.size(); ++i)
    layer->inputs.push_back(map_tensors(inputs[i], std::identity()));
  Step step{layer};
  std::vector<Tensor> trials;
  bool is_hidden = false;
  const Datum trial = evaluate_with(node, layer->inputs, [&](const Tensor& tensor) {
    require(tensor.dtype() == DType::Float32, "float32 tensors");
    const View view = recorder.locate(tensor);
    is_hidden |= Placeholder::of(tensor)->hidden.has_layout();
    step.sources.push_back({view.place()});
    layer->geometries.push_back(view.geometry);
    return trials.emplace_back(
        zeros({checked_span(tensor.sizes(), tensor.strides())}, DType::Float32)
            .alias(tensor.sizes(), tensor.strides(), 0));
  });
  const Tensor& given = trial.tensor();
  require(
      given.dtype() == DType::Float32 && !given.is_cuda() && given.covers_storage() &&
          std::ranges::none_of(trials, [&](const Tensor& t) { return t.shares_storage(given); }),
      "a new float32 tensor");
  Tensor result = is_hidden && given.dim() > 2 && given.is_contiguous()
                      ? recorder.allocate_images(given.sizes(), ImageLayout::Planar)
                      : recorder.allocate(given.sizes(), given.strides());
  const View target = recorder.locate(result);
  layer->geometries.push_back(target.geometry);
  step.target = target.place();
  recorder.add_step(std::move(step));
  return result;
}

}  // namespace rushlight::inference
