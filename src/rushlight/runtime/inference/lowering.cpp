#include "rushlight/runtime/inference/lowering.h"

#include "rushlight/ops/conv/conv.h"
#include "rushlight/ops/create/copy.h"
#include "rushlight/ops/create/copy.ops.h"
#include "rushlight/ops/norm/norm.h"
#include "rushlight/ops/pool/pool.h"
#include "rushlight/ops/resample/separable.h"
#include "rushlight/runtime/inference/layers.h"

namespace rushlight::inference {
namespace {

/// A constant's values, or null for None.
Reader vector(const Value& argument, int64_t count) {
  const auto& tensor = argument.to<Tensor>();
  check_vector(tensor, count);
  require(!Placeholder::of(tensor), "constant parameters");
  return Reader(tensor.defined() ? contiguous(tensor) : tensor);
}

std::shared_ptr<Weight> weight_of(Recorder& recorder, const Tensor& weight,
                                  Tensor (*prepare)(const Tensor&)) {
  require(!Placeholder::of(weight) && weight.dtype() == DType::Float32 && weight.numel() > 0,
          "constant float32 weights");
  return recorder.weights.of(weight, prepare);
}

template <bool kTransposed>
Value convolution(Recorder& recorder, Arguments arguments) {
  const auto &input = arguments[0].to<Tensor>(), &weight = arguments[1].to<Tensor>();
  const auto list = [&](size_t i) { return arguments[i].to<IntArray>(); };
  const IntArray size = list(7);
  cpu::ConvShape shape = conv_shape(kTransposed ? size : input.sizes(), weight.sizes(),
                                    kTransposed ? input.sizes() : size,
                                    {list(3), list(4), list(5), arguments[6].to<int64_t>()});
  shape.has_fixed_weight = 1;
  const Source source = recorder.images(input);
  Tensor result = recorder.allocate_images(
      size, checked_result_layout(input, weight, arguments[2].to<Tensor>(), size));
  auto taps = weight_of(recorder, weight, [](const Tensor& given) { return contiguous(given); });
  recorder.add_step({std::make_shared<Convolution>(shape, kTransposed, std::move(taps),
                                                   vector(arguments[2], size[1])),
                     {source},
                     recorder.image_target(result)});
  return result;
}

Value linear(Recorder& recorder, Arguments arguments) {
  const auto &input = arguments[0].to<Tensor>(), &weight = arguments[1].to<Tensor>();
  require(input.dim() > 0 && weight.dim() == 2 && input.size(-1) == weight.size(1),
          "sizes that match");
  Shape sizes = to_shape(input.sizes());
  sizes.back() = weight.size(0);
  const Source source = recorder.rows(recorder.locate(input), row_order(input.dim()));
  Tensor result = recorder.allocate(sizes, contiguous_strides(sizes));
  auto matrix = weight_of(recorder, weight, [](const Tensor& given) { return given; });
  recorder.add_step({std::make_shared<Linear>(input.numel() / input.size(-1), std::move(matrix),
                                              vector(arguments[2], weight.size(0))),
                     {source},
                     recorder.locate(result).place()});
  return result;
}

/// The means, scales and shifts of a norm whose statistics are given.
Tensor fixed_affine(Recorder& recorder, Arguments arguments, const cpu::NormShape& shape,
                    const NormParameters& parameters) {
  Weights::Recipe recipe{reinterpret_cast<const void*>(fixed_affine), {}, parameters.eps};
  for (size_t i = 0; i < recipe.constants.size(); ++i) {
    if (const auto* given = arguments[i + 1].get_if<Tensor>()) recipe.constants[i] = &given->impl();
  }
  const auto make = [&] {
    const int64_t count = shape.samples * shape.channels;
    Tensor affine = Tensor::allocate({3 * count}, DType::Float32);
    cpu::channel_affine(shape, vector(arguments[3], count).data<float>(),
                        vector(arguments[4], count).data<float>(), parameters.eps,
                        parameters.weight.data<float>(), parameters.bias.data<float>(),
                        Writer(affine).data<float>());
    return affine;
  };
  return recorder.weights.find_or_make(recipe, make)->tensor;
}

Value channel_norm(Recorder& recorder, Arguments arguments) {
  const auto& input = arguments[0].to<Tensor>();
  const cpu::NormShape shape = norm_shape(input, arguments[5].to<int64_t>());
  NormParameters parameters{vector(arguments[1], shape.channels),
                            vector(arguments[2], shape.channels), arguments[6].to<float>()};
  const int64_t count = shape.samples * shape.channels;
  const bool is_given = !arguments[3].is_none();
  Source source = recorder.rows(recorder.locate(input), image_order(input.dim()), 1, !is_given);
  const Place vectors = recorder
                            .locate(is_given ? fixed_affine(recorder, arguments, shape, parameters)
                                             : recorder.allocate({3 * count}, {1}))
                            .place();
  if (!is_given) {
    recorder.add_step(
        {std::make_shared<Statistics>(shape, std::move(parameters)), {source}, vectors});
    source.place.pixel_stride = shape.channels;
  }
  source.affine = {vectors, Place{vectors.region, count}, Place{vectors.region, 2 * count}};
  source.sample_stride = shape.samples > 1 ? shape.channels : 0;
  const Tensor result = recorder.allocate_images(input.sizes(), visible_layout_like(input));
  recorder.add_step(
      {std::make_shared<Copy>(source.shape), {source}, recorder.image_target(result)});
  return std::array{result, Tensor(), Tensor()};
}

Value layer_norm(Recorder& recorder, Arguments arguments) {
  const auto& input = arguments[0].to<Tensor>();
  const int64_t columns = input.size(-1);
  const Source source = recorder.rows(recorder.locate(input), row_order(input.dim()), 1, true);
  const Tensor result = recorder.allocate(input.sizes(), contiguous_strides(input.sizes()));
  NormParameters parameters{vector(arguments[1], columns), vector(arguments[2], columns),
                            arguments[3].to<float>()};
  recorder.add_step(
      {std::make_shared<LayerNorm>(input.numel() / columns, columns, std::move(parameters)),
       {source},
       recorder.locate(result).place()});
  return std::array{result, Tensor(), Tensor()};
}

Value max_pooling(Recorder& recorder, Arguments arguments) {
  const auto& input = arguments[0].to<Tensor>();
  const auto list = [&](size_t i) { return arguments[i].to<IntArray>(); };
  require(!arguments[6].to<bool>(), "no indices");
  const auto axes =
      pool_axes(input.sizes().subspan(2), list(1), {list(2), list(3), list(4), list(5)});
  const Source source = recorder.images(input);
  const Tensor result =
      recorder.allocate_images(with_extent(input.sizes(), list(1)), visible_layout_like(input));
  recorder.add_step(
      {std::make_shared<MaxPooling>(axes, source.shape), {source}, recorder.image_target(result)});
  return std::array{result, Tensor()};
}

Value mean(Recorder& /*recorder*/, Arguments arguments) {
  const auto& input = arguments[0].to<Tensor>();
  const int64_t rank = input.dim();
  require(
      rank >= 3 && rank <= 5 && arguments[3].is_none() &&
          dim_mask(arguments[1].to<std::optional<IntArray>>(), rank) == (uint64_t{1} << rank) - 4,
      "a mean over all pixels");
  const Tensor pooled = adaptive_average_pool(rank - 2, input, Shape(rank - 2, 1));
  const IntArray sizes = pooled.sizes().first(arguments[2].to<bool>() ? rank : 2);
  return pooled.alias(sizes, contiguous_strides(sizes), 0);
}

Value concatenation(Recorder& recorder, Arguments arguments) {
  const auto parts = arguments[0].to<TensorList>();
  const int64_t dim = wrap_dim(arguments[1].to<int64_t>(), parts[0].dim());
  require(parts[0].dim() > 0, "dimensions to join along");
  Shape sizes = to_shape(parts[0].sizes());
  MemoryFormat format = parts[0].suggest_memory_format();
  SmallVector<View, 4> views;
  int64_t length = 0;
  bool channels_last = false;
  for (const Tensor& part : parts) {
    if (part.dim() == std::ssize(sizes)) length += sizes[dim] = part.size(dim);
    require(part.sizes() == sizes, "sizes that match");
    if (part.suggest_memory_format() != format) format = MemoryFormat::Contiguous;
    channels_last |=
        favours_channels_last(views.emplace_back(recorder.locate(part)).geometry, sizes);
  }
  sizes[dim] = length;
  channels_last |= format != MemoryFormat::Contiguous;
  Tensor result = !channels_last
                      ? recorder.allocate(sizes, contiguous_strides(sizes))
                      : recorder.allocate_images(sizes, format == MemoryFormat::Contiguous
                                                            ? ImageLayout::Planar
                                                            : ImageLayout::ChannelsLast);

  const Shape order = channels_last ? image_order(result.dim()) : row_order(result.dim());
  const size_t inner = std::ranges::find(order, dim) - order.begin() + 1;
  Step step{.target = as_rows(recorder.locate(result), order, inner)->place};
  std::vector<cpu::BatchShape> shapes;
  for (const View& view : views)
    shapes.push_back(step.sources.emplace_back(recorder.rows(view, order, inner)).shape);
  step.layer = std::make_shared<Concatenation>(std::move(shapes));
  recorder.add_step(std::move(step));
  return result;
}

Value copy(Recorder& recorder, Arguments arguments) {
  const auto& input = arguments[0].to<Tensor>();
  require(arguments[1].to<DType>() == DType::Float32, "float32 results");
  const auto format = arguments[2].to<MemoryFormat>();
  const Shape strides = strides_like(input, format);
  Tensor result = recorder.allocate_like(input, strides);
  recorder.copy(recorder.locate(input), recorder.locate(result));
  return result;
}

struct Rule {
  std::string_view primitive;
  Value (*lower)(Recorder& recorder, Arguments arguments);
};

constexpr Rule kRules[] = {
    {"_channel_norm", channel_norm},
    {"_conv_forward", convolution<false>},
    {"_conv_input_gradient", convolution<true>},
    {"_layer_norm", layer_norm},
    {"_linear", linear},
    {"_max_pool", max_pooling},
    {"_to_copy", copy},
    {"cat", concatenation},
    {"mean", mean},
};

}  // namespace

std::optional<Value> Lowering::call(const Operator& op, Arguments arguments) {
  const auto has_placeholder = [](const Value& argument) {
    return std::ranges::any_of(argument.tensors(), Placeholder::of);
  };
  if (std::ranges::none_of(arguments, has_placeholder)) return {};
  if (op.pointwise) return pointwise_.lower(op, arguments);
  const Rule* rule = std::ranges::find(kRules, op.name, &Rule::primitive);
  // Any other kernel either comes to `resample`, or throws when it asks for values.
  if (rule == std::end(kRules)) return {};
  for (const Value& argument : arguments) {
    for (const Tensor& tensor : argument.tensors())
      require(!tensor.defined() || tensor.dtype() == DType::Float32, "float32 tensors");
  }
  return rule->lower(recorder_, arguments);
}

Tensor Lowering::resample(const Tensor& input, const cpu::ImageMap<float>& map, IntArray sizes,
                          ImageLayout visible, float fill) {
  require(input.dtype() == DType::Float32, "float32 tensors");
  const Source source = recorder_.images(input);
  Tensor result = recorder_.allocate_images(sizes, visible);
  const std::string_view name = running_operator;
  recorder_.add_step({std::make_shared<Resampling>(std::string(name.substr(name[0] == '_')), map,
                                                   source.shape, fill),
                      {source},
                      recorder_.image_target(result)});
  return result;
}

}  // namespace rushlight::inference
