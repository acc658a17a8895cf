// Layers that move the elements of images about.

#include "rushlight/ops/common.h"
#include "rushlight/ops/resample/resample.ops.h"

namespace rushlight {
namespace {

/// Splits the last three dimensions into five, permutes those, and joins them into `joined`.
Tensor regroup(const Tensor& images, IntArray split, IntArray order, IntArray joined) {
  Shape parts = to_shape(split), sizes = to_shape(images.sizes().first(images.dim() - 3)), dims{0};
  parts.insert(0, product(sizes));
  for (const int64_t dim : order) dims.push_back(dim + 1);
  sizes.append(joined.begin(), joined.end());
  return view(clone(permute(reshape(images, parts), dims), MemoryFormat::Contiguous), sizes);
}

void check_factor(const Tensor& images, int64_t factor) {
  check_rank(images, "input", 3, kMaxDims);
  RL_CHECK(factor > 0 && factor <= kMaxWindowParameter, "the factor must be positive, but is {}",
           factor);
}

/// The sliding windows over an image of `size`.
struct Windows {
  Windows(IntArray size, IntArray kernel_size, IntArray dilations, IntArray paddings,
          IntArray strides)
      : kernel(per_dimension(kernel_size, "kernel_size", 2, 1)),
        dilation(per_dimension(dilations, "dilation", 2, 1)),
        padding(per_dimension(paddings, "padding", 2, 0)),
        stride(per_dimension(strides, "stride", 2, 1)) {
    for (size_t d = 0; d < 2; ++d) {
      const int64_t slack = size[d] + 2 * padding[d] - dilation[d] * (kernel[d] - 1) - 1;
      RL_CHECK(slack >= 0, "a window of {} does not fit an image of {} with a padding of {}",
               IntArray(kernel), size, IntArray(padding));
      count.push_back(slack / stride[d] + 1);
    }
  }

  /// Padded images as (..., kernel height, kernel width, rows of windows, columns of windows).
  Tensor over(const Tensor& padded) const {
    Shape sizes = to_shape(padded.sizes().first(padded.dim() - 2)),
          strides = to_shape(padded.strides().first(padded.dim() - 2));
    for (const int64_t d : {0, 1, 2, 3}) {
      sizes.push_back(d < 2 ? kernel[d] : count[d - 2]);
      strides.push_back((d < 2 ? dilation[d] : stride[d - 2]) * padded.stride(d % 2 - 2));
    }
    return as_strided(padded, sizes, strides, padded.offset());
  }

  bool overlap() const {
    return stride[0] <= dilation[0] * (kernel[0] - 1) || stride[1] <= dilation[1] * (kernel[1] - 1);
  }

  Shape kernel, dilation, padding, stride, count;
};

}  // namespace

Tensor pixel_shuffle_composite(const Tensor& self, int64_t upscale_factor) {
  check_factor(self, upscale_factor);
  const int64_t r = upscale_factor, channels = self.size(-3) / (r * r), height = self.size(-2),
                width = self.size(-1);
  RL_CHECK(channels * r * r == self.size(-3),
           "the square of 'upscale_factor' ({}) must divide the channels of 'input' {}", r,
           self.sizes());
  return regroup(self, {channels, r, r, height, width}, {0, 3, 1, 4, 2},
                 {channels, height * r, width * r});
}

Tensor pixel_unshuffle_composite(const Tensor& self, int64_t downscale_factor) {
  check_factor(self, downscale_factor);
  const int64_t r = downscale_factor, channels = self.size(-3), height = self.size(-2) / r,
                width = self.size(-1) / r;
  RL_CHECK(height * r == self.size(-2) && width * r == self.size(-1),
           "'downscale_factor' ({}) must divide the height and width of 'input' {}", r,
           self.sizes());
  return regroup(self, {channels, height, r, width, r}, {0, 2, 4, 1, 3},
                 {channels * r * r, height, width});
}

Tensor channel_shuffle_composite(const Tensor& self, int64_t groups) {
  check_rank(self, "input", 3, kMaxDims);
  RL_CHECK(groups > 0 && self.size(1) % groups == 0,
           "'groups' ({}) must be positive and divide the channels of 'input' {}", groups,
           self.sizes());
  const Tensor split = unflatten(self, 1, {groups, self.size(1) / groups});
  return view(clone(transpose(split, 1, 2), MemoryFormat::Contiguous), self.sizes());
}

Tensor im2col_kernel(const Tensor& self, IntArray kernel_size, IntArray dilation, IntArray padding,
                     IntArray stride) {
  check_rank(self, "input", 3, 4);
  const Windows windows(self.sizes().last(2), kernel_size, dilation, padding, stride);
  const int64_t rows = windows.padding[0], columns = windows.padding[1];
  const Tensor padded =
      rows + columns == 0 ? self : constant_pad_nd(self, {columns, columns, rows, rows});
  return flatten(flatten(clone(windows.over(padded), MemoryFormat::Contiguous), -2), -4, -2);
}

Tensor col2im_kernel(const Tensor& self, IntArray output_size, IntArray kernel_size,
                     IntArray dilation, IntArray padding, IntArray stride) {
  check_rank(self, "input", 2, 3);
  const Shape size = per_dimension(output_size, "output_size", 2, 0);
  const Windows windows(size, kernel_size, dilation, padding, stride);
  const int64_t taps = product(windows.kernel), rows = windows.padding[0],
                columns = windows.padding[1];
  RL_CHECK(self.size(-2) % taps == 0 && self.size(-1) == product(windows.count),
           "'input' {} must end in a multiple of the {} elements of a window, and the {} windows",
           self.sizes(), taps, product(windows.count));
  Shape sizes = to_shape(self.sizes().first(self.dim() - 2));
  for (const int64_t next : {self.size(-2) / taps, size[0] + 2 * rows, size[1] + 2 * columns})
    sizes.push_back(next);
  const Tensor padded = new_zeros(self, sizes), target = windows.over(padded),
               source = reshape(windows.overlap() ? contiguous(self) : self, target.sizes());
  if (!windows.overlap()) copy_(target, source);
  // Where the windows overlap, one tap of them all does not.
  for (int64_t tap = 0; windows.overlap() && tap < taps; ++tap) {
    const auto tap_of = [&](const Tensor& all) {
      return select(select(all, -4, tap / windows.kernel[1]), -3, tap % windows.kernel[1]);
    };
    add_(tap_of(target), tap_of(source));
  }
  return rows + columns == 0
             ? padded
             : clone(narrow(narrow(padded, -2, rows, size[0]), -1, columns, size[1]));
}

}  // namespace rushlight
