#include "rushlight/cpu/copy.h"

#include <cstring>
#include <limits>

#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"
#include "rushlight/cpu/kernels/channel_transform.h"
#include "rushlight/cpu/kernels/convert.h"
#include "rushlight/cpu/table_copy.h"
#include "rushlight/cpu/wide_loops.h"

namespace rushlight::cpu {
namespace {

// Reading a bool as a byte lets the loop vectorise, and accepts any non-zero byte as true.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

// Shorter runs do not repay a call to a kernel.
constexpr int64_t kLongRun = 32;

template <class T>
void fill_rows(const Plane target, const Plane source, int64_t rows, int64_t columns) {
  const auto fill = convert_kernels().fill;
  run_widely([=] {
    for (int64_t row = 0; row < rows; ++row) {
      T* const to = &target.element<T>(row, 0);
      const T value = source.element<T>(row, 0);
      if constexpr (std::is_same_v<T, uint32_t>) {
        if (columns >= kLongRun) {
          fill(value, to, columns);
          continue;
        }
      }
      std::fill_n(to, columns, value);
    }
  });
}

RowCopy row_copy(const Plane& target, const Plane& source, int64_t rows, int64_t columns) {
  return {reinterpret_cast<const uint8_t*>(source.data),
          source.row_stride,
          reinterpret_cast<uint8_t*>(target.data),
          target.row_stride,
          rows,
          columns};
}

/// For equal dtypes, as wide as T.
template <class T>
[[gnu::noinline]] void move_rows(const Plane target, const Plane source, int64_t rows,
                                 int64_t columns) {
  constexpr int64_t kSize = sizeof(T);
  if (target.column_stride == kSize) {
    if (source.column_stride == 0) return fill_rows<T>(target, source, rows, columns);
    if (source.column_stride == kSize)
      return convert_kernels().copy(row_copy(target, source, rows, columns * kSize));
    if (source.column_stride == -kSize) {
      if constexpr (std::is_same_v<T, uint32_t>) {
        return convert_kernels().reverse(row_copy(target, source, rows, columns));
      } else {
        return run_widely([=] {
          for (int64_t row = 0; row < rows; ++row) {
            T* __restrict to = &target.element<T>(row, 0);
            const T* __restrict from = &source.element<T>(row, 0);
#pragma GCC ivdep
            for (int64_t i = 0; i < columns; ++i) to[i] = from[-i];
          }
        });
      }
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < columns; ++i) target.element<T>(row, i) = source.element<T>(row, i);
  }
}

/// The vector kernel for a pair of different types, or null.
template <class To, class From>
ConvertVectors conversion(const ConvertKernels& kernels) {
  constexpr bool kToFloat = std::is_same_v<To, float>;
  using Other = std::conditional_t<kToFloat, From, To>;
  if (!kToFloat && !std::is_same_v<From, float>) return nullptr;
  if (std::is_same_v<Other, Half>) return kToFloat ? kernels.from_half : kernels.to_half;
  if (std::is_same_v<Other, BFloat16>)
    return kToFloat ? kernels.from_bfloat16 : kernels.to_bfloat16;
  if (std::is_same_v<Other, double>) return kToFloat ? kernels.from_double : kernels.to_double;
  return nullptr;
}

template <class To, class From>
[[gnu::noinline]] void convert_run(void* target, const void* source, int64_t count) {
  auto* __restrict to = static_cast<To*>(target);
  const auto* __restrict from = static_cast<const Stored<From>*>(source);
  const auto convert_from = [=](int64_t first) {
#pragma GCC ivdep
    for (int64_t i = first; i < count; ++i) {
      Stored<From> value = from[i];
      if constexpr (std::is_same_v<From, bool>) value = value != 0 ? 1 : 0;
      to[i] = element_cast<To>(value);
    }
  };
  if constexpr (std::is_same_v<To, float> && std::is_same_v<Stored<From>, uint8_t>) {
    convert_kernels().bytes_to_floats(from, std::numeric_limits<From>::max(), to, count);
  } else if (const ConvertVectors run = conversion<To, From>(convert_kernels())) {
    convert_from(run(from, to, count));
  } else {
    run_widely([=] { convert_from(0); });
  }
}

/// The rarer dtypes are converted only to and from one that holds all their values.
constexpr DType gateway_of(DType dtype) {
  return is_reduced_float(dtype)                         ? DType::Float32
         : dtype == DType::Int8 || dtype == DType::Int16 ? DType::Int32
                                                         : dtype;
}

using ConvertRun = void (*)(void* target, const void* source, int64_t count);

/// Null for a pair of dtypes that takes several steps.
ConvertRun direct_conversion(DType to, DType from) {
  return visit_dtype(to, [&]<class To>(To) {
    return visit_dtype(from, [&]<class From>(From) -> ConvertRun {
      constexpr DType kTo = kDTypeOf<To>, kFrom = kDTypeOf<From>;
      if constexpr (kTo != kFrom && (gateway_of(kTo) == kFrom || gateway_of(kFrom) == kTo ||
                                     (gateway_of(kTo) == kTo && gateway_of(kFrom) == kFrom)))
        return convert_run<To, From>;
      return nullptr;
    });
  });
}

/// In two steps, block by block, through a buffer of the dtype `middle`.
[[gnu::noinline]] void copy_through(DType middle, const Plane& target, const Plane& source,
                                    int64_t rows, int64_t columns) {
  constexpr int64_t kWidth = 1024, kBytes = kWidth * sizeof(double);
  alignas(kAlignment) std::byte bytes[kBytes];
  // A row that repeats one value needs only one element.
  const bool repeats = source.column_stride == 0;
  const int64_t size = element_size(middle), width = repeats ? columns : std::min(columns, kWidth),
                stored = repeats ? 1 : width, height = kBytes / (stored * size);
  const Plane buffer{bytes, stored * size, size, middle};
  for (int64_t row = 0; row < rows; row += height) {
    for (int64_t column = 0; column < columns; column += width) {
      const int64_t down = std::min(height, rows - row), across = std::min(width, columns - column);
      copy_plane(buffer, source.at(row, column), down, repeats ? 1 : across);
      copy_plane(target.at(row, column), {bytes, buffer.row_stride, repeats ? 0 : size, middle},
                 down, across);
    }
  }
}

void convert_rows(const Plane& target, const Plane& source, int64_t rows, int64_t columns) {
  const auto is_gapped = [&](const Plane& plane) {
    return columns > 1 && plane.column_stride != element_size(plane.dtype);
  };
  const ConvertRun convert = direct_conversion(target.dtype, source.dtype);
  if (convert && !is_gapped(target) && !is_gapped(source)) {
    for (int64_t row = 0; row < rows; ++row)
      convert(target.at(row, 0).data, source.at(row, 0).data, columns);
    return;
  }
  const DType middle = is_gapped(source) && source.column_stride != 0 ? source.dtype
                       : is_gapped(source) || is_gapped(target)       ? target.dtype
                       : gateway_of(source.dtype) != source.dtype     ? gateway_of(source.dtype)
                                                                      : gateway_of(target.dtype);
  copy_through(middle, target, source, rows, columns);
}

Plane turned(const Plane& plane) {
  return {plane.data, plane.column_stride, plane.row_stride, plane.dtype};
}

/// If the source's elements follow each other along its rows, and the target's down its columns.
bool try_transpose(const Plane& target, const Plane& source, int64_t rows, int64_t columns) {
  const int64_t size = element_size(target.dtype);
  if (source.column_stride != size || target.row_stride != size || target.column_stride <= size)
    return false;
  if (size == sizeof(float)) {
    channel_transform_kernels().transpose(&source.element<float>(0, 0), source.row_stride / size,
                                          &target.element<float>(0, 0), target.column_stride / size,
                                          rows, columns);
    return true;
  }
  const RowCopy copy = row_copy(turned(target), source, rows, columns);
  return size == 1 ? convert_kernels().transpose_bytes(copy)
                   : size == 2 && convert_kernels().transpose_pairs(copy);
}

/// Whether a copy permutes many dimensions, of which the target's last two would make a tile too
/// small to repay its setting up.
bool shuffles_small_planes(const Tensor& target, const Tensor& source) {
  return target.dim() >= 5 && target.numel() >= 512 && target.size(-1) * target.size(-2) <= 64 &&
         target.dtype() == DType::Float32 && source.dtype() == DType::Float32 &&
         target.is_contiguous() && source.sizes() == target.sizes() && source.is_dense();
}

}  // namespace

void copy_plane(const Plane& target, const Plane& source, int64_t rows, int64_t columns) {
  if (rows <= 0 || columns <= 0) return;
  const auto is_one_run = [&](const Plane& plane) {
    return plane.row_stride == columns * plane.column_stride;
  };
  if (rows > 1 && is_one_run(target) && is_one_run(source))
    return copy_plane(target, source, 1, rows * columns);
  if (columns < 4 && rows > 4 * columns)
    return copy_plane(turned(target), turned(source), columns, rows);
  if (target.dtype != source.dtype) return convert_rows(target, source, rows, columns);
  if (std::min(rows, columns) >= 2 && rows * columns >= 16 &&
      (try_transpose(target, source, rows, columns) ||
       (source.column_stride > source.row_stride &&
        try_transpose(turned(target), turned(source), columns, rows))))
    return;
  visit_element_size(target.dtype,
                     [&]<class T>(T) { move_rows<T>(target, source, rows, columns); });
}

void copy(const Tensor& target, const Tensor& source) {
  const Reader reader(source);
  const Writer writer(target, Writer::kOverwrite);
  const int64_t count = target.numel();
  if (count > 0 && count <= kElementsPerTask && target.is_contiguous() &&
      (source.numel() == 1 || (source.numel() == count && source.is_contiguous()))) {
    // Small calls cannot afford to set up a loop.
    return copy_plane({writer.data(), 0, target.element_size(), target.dtype()},
                      {const_cast<std::byte*>(reader.data()), 0,
                       source.numel() == count ? source.element_size() : 0, source.dtype()},
                      1, count);
  }
  if (const auto table = shuffles_small_planes(target, source)
                             ? TableCopy::if_faster(target, source)
                             : std::nullopt)
    return table->run(writer.data<float>(), reader.data<float>());
  StridedLoop loop(target.sizes());
  loop.add(writer.data(), target);
  loop.add(reader.data(), source);
  loop.run([](const Tile& tile) {
    copy_plane(tile.planes[0], tile.planes[1], tile.rows, tile.columns);
  });
}

}  // namespace rushlight::cpu
