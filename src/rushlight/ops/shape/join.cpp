#include "rushlight/ops/shape/join.h"

#include "rushlight/base/integer.h"
#include "rushlight/cpu/copy.h"
#include "rushlight/cpu/pixel_loop.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/create/copy.h"
#include "rushlight/ops/fusion/images.h"
#include "rushlight/ops/shape/join.ops.h"

namespace rushlight {
namespace {

/// A 1-D empty tensor joins with any shape.
bool is_placeholder(const Tensor& tensor) { return tensor.dim() == 1 && tensor.numel() == 0; }

/// Joins float32 images along their channels, applying pending transforms on the way.
void join_channels(const Tensor& result, TensorList tensors) {
  std::vector<std::pair<Images, int64_t>> parts;
  for (const Tensor& tensor : tensors) {
    if (tensor.numel() > 0)
      parts.emplace_back(Images(cast(tensor, DType::Float32), Images::kChannelsLast),
                         tensor.size(1));
  }
  const ImageShape shape = ImageShape::of(result.sizes());
  const Writer writer(result);
  // In blocks, so that each part finds the rows that it writes to in cache.
  const int64_t block = grain_for(shape.channels);
  cpu::parallel_pixels(
      shape.batch, shape.pixels, shape.channels, [&](int64_t sample, int64_t first, int64_t count) {
        for (int64_t pixel = first; pixel < first + count; pixel += block) {
          float* target = writer.data<float>() + pixel * shape.channels;
          for (const auto& [images, channels] : parts) {
            const cpu::ImageInput<float> input = images.input<float>();
            cpu::channel_transform_kernels().apply(
                input.transform.at(sample), input.data + pixel * channels, channels, target,
                shape.channels, std::min(block, first + count - pixel), channels);
            target += channels;
          }
        }
      });
}

/// Joins contiguous tensors into a contiguous one, in one parallel region. Each is a matrix whose
/// rows run over the dimensions before `dim`.
void join_rows(const Tensor& result, TensorList tensors, int64_t dim) {
  struct Part {
    Reader reader;
    DType dtype;
    int64_t first, width;  // Among the result's columns.
  };
  const int64_t rows = product(result.sizes().first(dim)), columns = result.numel() / rows;
  std::vector<Part> parts;
  parts.reserve(tensors.size());
  for (int64_t first = 0; const Tensor& tensor : tensors) {
    if (tensor.numel() == 0) continue;
    parts.push_back({Reader(tensor), tensor.dtype(), first, tensor.numel() / rows});
    first += parts.back().width;
  }
  const Writer writer(result);
  const int64_t size = result.element_size();
  const cpu::Plane target{writer.data(), columns * size, size, result.dtype()};
  // In blocks, so that each part finds the rows that it writes to in cache.
  const int64_t width = std::min(columns, kElementsPerTask), across = ceil_div(columns, width),
                height = grain_for(4 * width);
  parallel_for(
      ceil_div(rows, height) * across, grain_for(height * width), [&](int64_t begin, int64_t end) {
        for (int64_t block = begin; block < end; ++block) {
          const int64_t row = block / across * height, left = block % across * width;
          for (auto part = std::ranges::upper_bound(parts, left, {}, &Part::first) - 1;
               part != parts.end() && part->first < left + width; ++part) {
            const int64_t from = std::max(left, part->first), step = element_size(part->dtype);
            const cpu::Plane source{const_cast<std::byte*>(part->reader.data()), part->width * step,
                                    step, part->dtype};
            cpu::copy_plane(target.at(row, from), source.at(row, from - part->first),
                            std::min(height, rows - row),
                            std::min(left + width, part->first + part->width) - from);
          }
        }
      });
}

}  // namespace

Tensor cat_kernel(TensorList tensors, int64_t dim) {
  RL_CHECK_AS(Value, !tensors.empty(), "expected a non-empty list of Tensors");
  const auto real = std::ranges::find_if_not(tensors, is_placeholder);
  const Tensor& model = real == tensors.end() ? tensors[0] : *real;
  RL_CHECK(model.dim() > 0, "a zero-dimensional tensor cannot be concatenated");
  dim = real == tensors.end() ? 0 : wrap_dim(dim, model.dim());
  Shape sizes = to_shape(model.sizes());
  DType dtype = model.dtype();
  MemoryFormat format = model.suggest_memory_format();
  int64_t length = 0;
  bool any_pending = false, are_rows = !model.is_cuda();
  for (const Tensor& tensor : tensors) {
    dtype = promote_types(dtype, tensor.dtype());
    if (tensor.suggest_memory_format() != format) format = MemoryFormat::Contiguous;
    if (is_placeholder(tensor)) continue;
    if (tensor.dim() == model.dim()) sizes[dim] = tensor.size(dim);
    RL_CHECK(
        tensor.sizes() == sizes,
        "sizes must match except in dimension {}, but tensor {} is {} and an earlier one is {}",
        dim, &tensor - tensors.data(), tensor.sizes(), model.sizes());
    RL_CHECK(!__builtin_add_overflow(length, sizes[dim], &length),
             "the result has too many elements");
    any_pending |= bool(whole_form(tensor));
    are_rows &= tensor.is_contiguous() && !tensor.is_pending();
  }
  sizes[dim] = length;

  const bool stays_hidden = any_pending && dtype == DType::Float32;
  Tensor result = stays_hidden ? allocate_images(sizes, dtype, ImageLayout::ChannelsLast)
                               : Tensor::allocate(sizes, dtype, format, model.device());
  if (stays_hidden && dim == 1) {
    join_channels(result, tensors);
  } else if (are_rows && result.is_contiguous() && result.numel() > 0) {
    join_rows(result, tensors, dim);
  } else {
    int64_t offset = 0;
    for (const Tensor& tensor : tensors) {
      if (is_placeholder(tensor)) continue;
      copy_elements(result.alias(tensor.sizes(), result.strides(), offset), unhide(tensor));
      offset += tensor.size(dim) * result.stride(dim);
    }
  }
  return stays_hidden
             ? present(result, format == MemoryFormat::Contiguous ? ImageLayout::Planar
                                                                  : ImageLayout::ChannelsLast)
             : result;
}

std::vector<Tensor> cat_gradient(const Tensor& grad, TensorList inputs, int64_t dim) {
  std::vector<Tensor> parts;
  int64_t start = 0;
  for (const Tensor& input : inputs) {
    parts.push_back(is_placeholder(input) ? new_zeros(grad, {0})
                                          : narrow(grad, dim, start, input.size(dim)));
    if (!is_placeholder(input)) start += input.size(dim);
  }
  return parts;
}

Tensor stack_composite(TensorList tensors, int64_t dim) {
  RL_CHECK(!tensors.empty(), "expected a non-empty list of Tensors");
  const Tensor& model = tensors[0];
  for (const Tensor& tensor : tensors) {
    RL_CHECK(tensor.sizes() == model.sizes(),
             "each tensor must have the same shape, but tensor 0 is {} and tensor {} is {}",
             model.sizes(), &tensor - tensors.data(), tensor.sizes());
  }
  dim = wrap_dim(dim, model.dim() + 1);
  if (dim < model.dim() && model.suggest_memory_format() == MemoryFormat::Contiguous) {
    // One view of the result costs less than one of each tensor.
    Shape sizes = to_shape(model.sizes());
    sizes.insert(dim, std::ssize(tensors));
    return view(cat(tensors, dim), sizes);
  }
  std::vector<Tensor> raised;
  for (const Tensor& tensor : tensors) raised.push_back(unsqueeze(tensor, dim));
  return cat(raised, dim);
}

std::vector<Tensor> split_with_sizes_kernel(const Tensor& self, IntArray split_sizes, int64_t dim) {
  const int64_t size = self.size(dim);
  std::vector<Tensor> parts;
  int64_t start = 0;
  for (const int64_t length : split_sizes) {
    if (length < 0 || length > size - start) break;
    parts.push_back(narrow(self, dim, start, length));
    start += length;
  }
  RL_CHECK(start == size && parts.size() == split_sizes.size(),
           "the sizes {} must be non-negative and add up to {}, the size of dimension {}",
           split_sizes, size, dim);
  return parts;
}

std::vector<Tensor> split_composite(const Tensor& self, int64_t length, int64_t dim) {
  const int64_t size = self.size(dim);
  RL_CHECK(length > 0 || (length == 0 && size == 0),
           "the size of a part must be positive, but is {}", length);
  Shape sizes(size == 0 ? 0 : (size - 1) / length, length);
  sizes.push_back(size - std::ssize(sizes) * length);
  return split_with_sizes(self, sizes, dim);
}

std::vector<Tensor> chunk_composite(const Tensor& self, int64_t chunks, int64_t dim) {
  RL_CHECK(chunks > 0, "'chunks' must be positive, but is {}", chunks);
  const int64_t size = self.size(dim);
  return size == 0 ? split_with_sizes(self, Shape(chunks, 0), dim)
                   : split(self, (size - 1) / chunks + 1, dim);
}

std::vector<Tensor> unbind_kernel(const Tensor& self, int64_t dim) {
  std::vector<Tensor> parts(self.size(dim));
  for (int64_t i = 0; Tensor & part : parts) part = select(self, dim, i++);
  return parts;
}

Tensor repeat_composite(const Tensor& self, IntArray repeats) {
  const int64_t added = std::ssize(repeats) - self.dim();
  RL_CHECK(added >= 0, "'repeats' {} has fewer dimensions than 'input' {}", repeats, self.sizes());
  Shape spread, expanded, merged;
  for (int64_t d = 0; d < std::ssize(repeats); ++d) {
    const int64_t size = d < added ? 1 : self.size(d - added);
    merged.push_back(checked_numel({repeats[d], size}));
    if (repeats[d] != 1) {
      spread.push_back(1);
      expanded.push_back(repeats[d]);
    }
    spread.push_back(size);
    expanded.push_back(size);
  }
  return view(clone(expand(view(self, spread), expanded), MemoryFormat::Contiguous), merged);
}

Tensor flip_kernel(const Tensor& self, IntArray dims) {
  const uint64_t flipped = dims.empty() ? 0 : dim_mask(dims, self.dim());
  Tensor result = allocate_like(self, self.dtype());
  if (self.numel() == 0) return result;
  // Strides run backwards only in this private alias.
  const Tensor source = unhide(self);
  Shape strides = to_shape(source.strides());
  int64_t last = 0;
  for (int64_t d = 0; d < self.dim(); ++d) {
    if ((flipped >> d & 1) == 0) continue;
    last += (self.sizes()[d] - 1) * strides[d];
    strides[d] = -strides[d];
  }
  copy_elements(result, source.alias(self.sizes(), strides, source.offset() + last));
  return result;
}

}  // namespace rushlight
