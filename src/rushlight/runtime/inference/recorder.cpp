#include "rushlight/runtime/inference/recorder.h"

#include "rushlight/ops/fusion/images.h"
#include "rushlight/runtime/inference/layers.h"

namespace rushlight::inference {
namespace {

Tensor over(Ref<Placeholder> contents, int64_t floats, IntArray sizes, IntArray strides,
            int64_t offset, DType dtype = DType::Float32) {
  auto storage =
      Ref<Storage>::make(floats * element_size(dtype), Ref<const Form>(std::move(contents)));
  return Tensor(Ref<TensorImpl>::make(std::move(storage), dtype, sizes, strides, offset));
}

}  // namespace

void require(bool holds, const char* what) {
  RL_CHECK_AS(NotImplemented, holds, "cannot be planned, as the engine needs {}", what);
}

bool is_same(const View& a, const View& b) {
  return a.region == b.region && a.geometry.offset() == b.geometry.offset() &&
         a.geometry.sizes() == b.geometry.sizes() &&
         same_strides(a.geometry.sizes(), a.geometry.strides(), b.geometry.strides());
}

Shape image_order(int64_t rank) {
  Shape order{1};
  for (int64_t d = rank - 1; d > 1; --d) order.push_back(d);
  order.push_back(0);
  return order;
}

Shape row_order(int64_t rank) {
  Shape order;
  for (int64_t d = rank - 1; d >= 0; --d) order.push_back(d);
  return order;
}

Shape order_of(const View& view) {
  const IntArray sizes = view.geometry.sizes(), strides = view.geometry.strides();
  Shape order = row_order(std::ssize(sizes));
  // The stride of a size of 1 says nothing. Such a dimension is neither the channels, nor the batch
  // unless it comes first.
  const auto rank = [&](int64_t d) {
    return sizes[d] > 1 ? 2 * strides[d] : d == 0 ? INT64_MAX : 3;
  };
  std::ranges::sort(order, {}, rank);
  return order;
}

std::optional<Source> as_rows(const View& view, IntArray order, size_t inner) {
  const IntArray sizes = view.geometry.sizes(), strides = view.geometry.strides();
  int64_t channels = 1, rows = 1, pitch = 0;
  for (size_t i = 0; i < order.size(); ++i) {
    const int64_t size = sizes[order[i]], stride = strides[order[i]];
    if (size == 1) continue;
    if (i >= inner && rows == 1) pitch = std::max(stride, channels);
    if (stride != (i < inner ? channels : rows * pitch)) return {};
    (i < inner ? channels : rows) *= size;
  }
  const int64_t batch = order.size() > inner ? sizes[order.back()] : 1;
  return Source{view.place(std::max(pitch, channels)), {batch, channels, rows / batch}};
}

int32_t Recorder::add_region(Region region) {
  plan.regions.push_back(std::move(region));
  return static_cast<int32_t>(plan.regions.size() - 1);
}

Tensor Recorder::add_input(const Input& input, int32_t index) {
  const Tensor& tensor = input.tensor;
  const int64_t floats =
      input.form ? input.form->shape.numel() : checked_span(tensor.sizes(), tensor.strides());
  auto contents =
      Ref<Placeholder>::make(add_region({floats, Region::Input, index}), input.hidden());
  contents->input = index;
  return over(std::move(contents), floats, tensor.sizes(), tensor.strides(), input.offset(),
              tensor.dtype());
}

void Recorder::add_result(const ir::Datum& result) {
  plan.results.push_back(map_tensors(result, [&](const Tensor& tensor) {
    const Placeholder* contents = plan.contents.emplace_back(Placeholder::of(tensor));
    if (contents && contents->input < 0) plan.regions[contents->region].home = Region::Output;
    return tensor;
  }));
}

void Recorder::add_step(Step step) {
  step.for_each_read([&](const Place& place) { plan.regions[place.region].is_read = true; });
  plan.regions[step.target.region].writer = step.layer.get();
  plan.steps.push_back(std::move(step));
}

Tensor Recorder::allocate(IntArray sizes, IntArray strides, ImageShape hidden) {
  constexpr int64_t kMaxFloats = int64_t{1} << 40;  // No sum of such sizes overflows.
  const int64_t floats = checked_numel(sizes);
  require(floats > 0 && floats < kMaxFloats, "tensors that have elements, and fit in memory");
  return over(Ref<Placeholder>::make(add_region({floats}), hidden), floats, sizes, strides, 0);
}

Tensor Recorder::allocate_images(IntArray sizes, ImageLayout visible) {
  checked_numel(sizes);
  return visible == ImageLayout::Planar
             ? allocate(sizes, contiguous_strides(sizes), ImageShape::of(sizes))
             : allocate(sizes, channels_last_strides(sizes));
}

Tensor Recorder::allocate_like(const Tensor& model, IntArray strides) {
  const IntArray sizes = model.sizes();
  const View view = locate(model);
  const Placeholder* contents = Placeholder::of(model);
  if (contents && model.covers_storage() && same_strides(sizes, strides, model.strides()))
    return allocate(sizes, strides, contents->hidden);
  if (!contents || model.dim() < 3 || !is_contiguous(sizes, strides))
    return allocate(sizes, strides);

  // Channels stay innermost. They may be spread over several dimensions, as in a channel shuffle.
  const int64_t pitch = contents->hidden.has_layout() ? contents->hidden.channels : 2;
  int64_t end = 1;
  while (end < model.dim() && (sizes[end] == 1 || view.geometry.stride(end) < pitch)) ++end;
  const ImageShape hidden{sizes[0], product(sizes.subspan(1, end - 1)),
                          product(sizes.subspan(end))};
  // The few channels that a pixel shuffle leaves are more often a result than a layer's input.
  const bool is_scattered = std::ranges::any_of(view.geometry.strides().subspan(end),
                                                [&](int64_t stride) { return stride < pitch; });
  return allocate(sizes, strides, is_scattered && hidden.channels < 8 ? ImageShape() : hidden);
}

View Recorder::locate(const Tensor& tensor) {
  const Placeholder* contents = Placeholder::of(tensor);
  require((contents || tensor.dtype() == DType::Float32) && !tensor.is_cuda() && tensor.numel() > 0,
          "float32 tensors that have elements");
  if (!contents) {
    return {add_region({checked_span(tensor.sizes(), tensor.strides()), Region::Constant, 0,
                        Reader(tensor)}),
            tensor.alias(tensor.sizes(), tensor.strides(), 0)};
  }
  if (const ImageShape shape = contents->hidden; shape.has_layout()) {
    if (Tensor bytes = restride(tensor, shape, tensor); bytes.defined())
      return {contents->region, std::move(bytes)};
    const Shape sizes{shape.batch, shape.channels, shape.pixels};
    const View planes = locate(allocate(sizes, contiguous_strides(sizes)));
    copy({contents->region, tensor.alias(sizes, channels_last_strides(sizes), 0)}, planes);
    contents->region = planes.region;
    contents->hidden = {};
  }
  return {contents->region, tensor};
}

Source Recorder::rows(const View& view, IntArray order, size_t inner, bool dense) {
  std::optional<Source> source = as_rows(view, order, inner);
  if (!source || (dense && !source->is_dense())) {
    const IntArray sizes = view.geometry.sizes();
    const View ordered = locate(allocate(sizes, strides_in_order(sizes, order)));
    copy(view, ordered);
    source = as_rows(ordered, order, inner);
  }
  if (dense) source->place.pixel_stride = 0;
  return *source;
}

Source Recorder::images(const Tensor& tensor) {
  const View view = locate(tensor);
  const Shape order = image_order(tensor.dim());
  if (as_rows(view, order) || !view.geometry.is_contiguous()) return rows(view, order);
  const ImageShape shape = ImageShape::of(tensor.sizes());
  return {view.place(), {shape.batch, shape.channels, shape.pixels}, ImageLayout::Planar};
}

void Recorder::copy(const View& source, const View& target) {
  if (const std::optional<Source> from = as_rows(source, order_of(target)))
    return add_step(
        {std::make_shared<Copy>(from->shape), {*from}, target.place(from->shape.channels)});
  add_step({std::make_shared<StridedCopy>(source.geometry, target.geometry),
            {Source{source.place()}},
            target.place()});
}

void Recorder::overwrite(const Tensor& target, const Tensor& values) {
  if (values.is_same(target)) return;
  const Placeholder* contents = Placeholder::of(target);
  require(contents && contents->input < 0 && target.covers_storage() &&
              values.sizes() == target.sizes(),
          "a write in place to cover a tensor that the group made");
  Tensor replacement = values;
  if (!same_strides(target.sizes(), values.strides(), target.strides())) {
    replacement = allocate_like(target, target.strides());
    copy(locate(values), locate(replacement));
  }
  require(Placeholder::of(replacement) && replacement.covers_storage(), "a new result");
  contents->region = Placeholder::of(replacement)->region;
  contents->hidden = Placeholder::of(replacement)->hidden;
}

}  // namespace rushlight::inference
