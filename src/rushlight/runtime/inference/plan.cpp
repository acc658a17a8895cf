#include "rushlight/runtime/inference/plan.h"

#include "rushlight/base/sanitizers.h"
#include "rushlight/core/profiler.h"
#include "rushlight/ops/create/copy.ops.h"

namespace rushlight::inference {
namespace {

/// As "conv 3x3 [1, 64, 56, 56] to 64 + add + relu".
std::string describe(const Step& step) {
  constexpr const char* kActivations[] = {"",        " + relu", " + clamp",    " + leaky_relu",
                                          " + silu", " + gelu", " + hardswish"};
  return step.layer->name() + (step.residual ? " + add" : "") +
         kActivations[static_cast<int>(step.activation.kind)] + (step.averages ? " + average" : "");
}

/// The memory of one run.
class Frame {
 public:
  Frame(const Plan& plan, std::span<const Input> inputs)
      : arena_(plan.arena_floats * sizeof(float)), inputs_(inputs) {
    addresses_.reserve(plan.regions.size());
    for (const Region& region : plan.regions) addresses_.push_back(provide(region));
  }

  void run(const Step& step) const {
    const ProfiledScope profiled(profiling.load(std::memory_order_relaxed) ? describe(step).c_str()
                                                                           : "");
    SmallVector<cpu::ImageInput<float>, 4> sources;
    for (const Source& source : step.sources) {
      const auto& [mean, scale, shift] = source.affine;
      sources.push_back({at(source.place),
                         source.layout,
                         {at(mean), at(scale), at(shift), source.sample_stride, source.activation},
                         source.place.pixel_stride});
    }
    step.layer->run(sources, {{at(step.target),
                               ImageLayout::ChannelsLast,
                               step.target.pixel_stride,
                               {at(step.residual), step.activation}},
                              at(step.averages)});
  }

  /// The tensor that a placeholder stands for, once the steps have run.
  Tensor real(const Tensor& tensor, const Placeholder* contents) {
    if (!contents) return clone(tensor);
    if (contents->input >= 0) {
      const Input& input = inputs_[contents->input];
      return input.tensor.alias(tensor.sizes(), tensor.strides(),
                                tensor.offset() - input.offset() + input.tensor.offset());
    }
    Tensor& bytes = std::ranges::find(outputs_, contents->region, &Output::region)->bytes;
    if (const ImageShape shape = contents->hidden; shape.has_layout() && bytes.dim() == 1) {
      bytes = make_pending(Ref<TransformedImages>::make(shape, ImageLayout::Planar, bytes),
                           {shape.batch, shape.channels, shape.pixels});
    }
    return bytes.alias(tensor.sizes(), tensor.strides(), tensor.offset());
  }

 private:
  struct Output {
    int32_t region;
    Tensor bytes;
  };

  float* provide(const Region& region) {
    if (region.home == Region::Arena && kAddressSanitizer)
      return separate_.emplace_back(region.size * sizeof(float)).data<float>();
    if (region.home == Region::Arena) return arena_.data<float>() + region.position;
    if (region.home == Region::Output) {
      outputs_.push_back({static_cast<int32_t>(addresses_.size()),
                          Tensor::allocate({region.size}, DType::Float32)});
      return Writer(outputs_.back().bytes, Writer::kFresh).data<float>();
    }
    // No step has the others as a target.
    if (region.home == Region::Constant) return const_cast<float*>(region.constant.data<float>());
    const Input& input = inputs_[region.position];
    Tensor values = input.form ? input.form->evaluate() : input.tensor;
    if (values.dtype() != DType::Float32)
      values = to(values.alias({region.size}, {1}, values.offset()), DType::Float32);
    return const_cast<float*>(readers_.emplace_back(values).data<float>());
  }

  float* at(const Place& place) const {
    return place ? addresses_[place.region] + place.offset : nullptr;
  }

  Allocation arena_;
  std::vector<Allocation> separate_;
  std::span<const Input> inputs_;
  std::vector<float*> addresses_;
  SmallVector<Reader, 8> readers_;
  SmallVector<Output, 4> outputs_;
};

}  // namespace

Tensor wrap(const float* data, const Tensor& geometry) {
  return Tensor::wrap(const_cast<float*>(data), geometry.sizes(), geometry.strides(),
                      DType::Float32, nullptr);
}

void Step::for_each_read(FunctionRef<void(Place&)> visit) {
  for (Source& source : sources) {
    visit(source.place);
    for (Place& vector : source.affine) {
      if (vector) visit(vector);
    }
  }
  if (residual) visit(residual);
}

Input::Input(Tensor given) : tensor(std::move(given)) {
  if (tensor.is_pending() && tensor.dtype() == DType::Float32)
    form =
        Ref<const ImageForm>::share(dynamic_cast<const ImageForm*>(tensor.storage().form().get()));
}

ImageShape Input::hidden() const {
  return form && form->visible_layout == ImageLayout::Planar ? form->shape : ImageShape{};
}

const Placeholder* Placeholder::of(const Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_pending()) return nullptr;
  // The storage keeps a placeholder alive, as that is never settled.
  const Ref<const Form> form = tensor.storage().form();
  const Form* contents = form.get();
  return contents && &typeid(*contents) == &typeid(Placeholder)
             ? static_cast<const Placeholder*>(contents)
             : nullptr;
}

Ref<Buffer> Placeholder::settle() const {
  fail(ErrorKind::NotImplemented, "cannot be planned, as it needs a tensor's values");
}

void Plan::run(std::span<const Input> inputs, std::span<ir::Datum> outputs) const {
  Frame frame(*this, inputs);
  for (const Step& step : steps) frame.run(step);
  for (size_t i = 0, next = 0; i < outputs.size(); ++i) {
    outputs[i] = map_tensors(
        results[i], [&](const Tensor& tensor) { return frame.real(tensor, contents[next++]); });
  }
}

}  // namespace rushlight::inference
