#include "rushlight/cpu/kernels/convert.h"

#include <type_traits>

#include "rushlight/cpu/kernels/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "rushlight/cpu/kernels/convert.cpp"
#include <hwy/foreach_target.h>

#include "rushlight/cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rushlight::cpu::HWY_NAMESPACE {
namespace {

void fill(uint32_t bits, uint32_t* target, int64_t count) {
  int64_t i = 0;
  for (; i + kLanes<uint32_t> <= count; i += kLanes<uint32_t>) store(splat(bits), target + i);
  for (; i < count; ++i) target[i] = bits;
}

void bytes_to_floats(const uint8_t* source, uint8_t highest, float* target, int64_t count) {
  const hn::Rebind<uint8_t, Tag<float>> bytes;
  int64_t i = 0;
  for (; i + kLanes<float> <= count; i += kLanes<float>) {
    const auto lowered = hn::Min(hn::LoadU(bytes, source + i), hn::Set(bytes, highest));
    store(hn::ConvertTo(Tag<float>(), hn::PromoteTo(Tag<int32_t>(), lowered)), target + i);
  }
  for (; i < count; ++i) target[i] = HWY_MIN(source[i], highest);
}

/// Calls `step(offset)` for runs of `kWidth` that cover at least as many elements. The last two may
/// overlap.
template <int64_t kWidth, class Step>
[[gnu::flatten]] HWY_INLINE void for_each_overlapping(int64_t count, const Step& step) {
  for (int64_t i = 0; i < count - kWidth; i += kWidth) step(i);
  step(count - kWidth);
}

template <class Row>
[[gnu::flatten]] HWY_INLINE void for_each_row(const RowCopy copy, const Row& row) {
  for (int64_t i = 0; i < copy.rows; ++i)
    row(copy.source + i * copy.source_stride, copy.target + i * copy.target_stride);
}

template <int64_t kWidth = kLanes<uint8_t>>
HWY_INLINE void copy_short_rows(const RowCopy& copy) {
  const int64_t count = copy.columns;
  if constexpr (kWidth > 1) {
    if (count < kWidth) return copy_short_rows<kWidth / 2>(copy);
  }
  const int64_t ahead = 16 * copy.target_stride;
  for_each_row(copy, [=](const uint8_t* source, uint8_t* target) {
    const hn::CappedTag<uint8_t, kWidth> tag;
    for_each_overlapping<kWidth>(count, [&](int64_t i) {
      // The processor does not foresee stores that leave gaps.
      if constexpr (kWidth == kLanes<uint8_t>) __builtin_prefetch(target + ahead + i, 1);
      hn::StoreU(hn::LoadU(tag, source + i), tag, target + i);
    });
  });
}

void copy(const RowCopy& copy) {
  constexpr int64_t kStep = kLanes<uint8_t>;
  const int64_t count = copy.columns;
  if (count < 8 * kStep) return copy_short_rows(copy);
  for_each_row(copy, [=](const uint8_t* source, uint8_t* target) {
    // The first and the last vector overlap the others, whose stores are aligned.
    store(load(source), target);
    int64_t i = kStep - static_cast<int64_t>(reinterpret_cast<uintptr_t>(target) % kStep);
#pragma GCC unroll 4
    for (; i + kStep <= count; i += kStep) store(load(source + i), target + i);
    store(load(source + count - kStep), target + count - kStep);
  });
}

void reverse(const RowCopy& copy) {
  constexpr int64_t kStep = kLanes<uint32_t>;
  for_each_row(copy, [count = copy.columns](const uint8_t* from, uint8_t* to) {
    const auto* source = reinterpret_cast<const uint32_t*>(from);
    auto* target = reinterpret_cast<uint32_t*>(to);
    if (count < kStep) {
      for (int64_t i = 0; i < count; ++i) target[i] = source[-i];
      return;
    }
    for_each_overlapping<kStep>(count, [&](int64_t i) {
      store(hn::Reverse(Tag<uint32_t>(), load(source - i - (kStep - 1))), target + i);
    });
  });
}

/// In squares of one 128-bit vector a row. Each round shuffles the two halves into each other.
template <class T>
bool transpose_squares(const RowCopy& given) {
  const RowCopy copy = given;
  const hn::Full128<T> tag;
  constexpr int64_t kSide = 16 / sizeof(T);
  if (copy.rows < kSide || copy.columns < kSide) return false;
  for_each_overlapping<kSide>(copy.rows, [&](int64_t row) {
    for (int64_t next = 0; next < copy.columns; next += kSide) {
      const int64_t column = HWY_MIN(next, copy.columns - kSide);
      const auto each = [&](const auto& step) {
#pragma GCC unroll 16
        for (int64_t i = 0; i < kSide; ++i) step(i);
      };
      hn::Vec<decltype(tag)> lines[kSide], mixed[kSide];
      each([&](int64_t i) {
        const uint8_t* line = copy.source + (row + i) * copy.source_stride;
        lines[i] = hn::LoadU(tag, reinterpret_cast<const T*>(line) + column);
      });
      for (int64_t span = 1; span < kSide; span *= 2) {
        each([&](int64_t i) {
          const auto first = lines[i / 2], second = lines[(i + kSide) / 2];
          mixed[i] = i % 2 == 0 ? hn::InterleaveLower(tag, first, second)
                                : hn::InterleaveUpper(tag, first, second);
        });
        each([&](int64_t i) { lines[i] = mixed[i]; });
      }
      each([&](int64_t i) {
        uint8_t* line = copy.target + (column + i) * copy.target_stride;
        hn::StoreU(lines[i], tag, reinterpret_cast<T*>(line) + row);
      });
    }
  });
  return true;
}

/// Three planes to or from the pixels of a photograph, or else squares.
bool transpose_bytes(const RowCopy& given) {
  const RowCopy copy = given;
  const hn::Full128<uint8_t> tag;
  if (copy.rows == 3 && copy.target_stride == 3 && copy.columns >= 16) {
    for_each_overlapping<16>(copy.columns, [&](int64_t i) {
      const auto plane = [&](int64_t c) {
        return hn::LoadU(tag, copy.source + c * copy.source_stride + i);
      };
      hn::StoreInterleaved3(plane(0), plane(1), plane(2), tag, copy.target + 3 * i);
    });
  } else if (copy.columns == 3 && copy.source_stride == 3 && copy.rows >= 16) {
    for_each_overlapping<16>(copy.rows, [&](int64_t i) {
      hn::Vec<decltype(tag)> red, green, blue;
      hn::LoadInterleaved3(tag, copy.source + 3 * i, red, green, blue);
      hn::StoreU(red, tag, copy.target + i);
      hn::StoreU(green, tag, copy.target + copy.target_stride + i);
      hn::StoreU(blue, tag, copy.target + 2 * copy.target_stride + i);
    });
  } else {
    return transpose_squares<uint8_t>(copy);
  }
  return true;
}

/// `convert(tag, vector)` gives as many lanes of `To` as the wider of the two types has.
template <class To, class From, class Convert>
HWY_INLINE int64_t convert_vectors(const void* source, void* target, int64_t count,
                                   Convert convert) {
  using Wide = std::conditional_t<(sizeof(To) > sizeof(From)), To, From>;
  const hn::Rebind<To, Tag<Wide>> to;
  const hn::Rebind<From, Tag<Wide>> from;
  int64_t i = 0;
  for (; i + kLanes<Wide> <= count; i += kLanes<Wide>)
    hn::StoreU(convert(to, hn::LoadU(from, static_cast<const From*>(source) + i)), to,
               static_cast<To*>(target) + i);
  return i;
}

template <class To, class From>
int64_t convert(const void* source, void* target, int64_t count) {
  // Where Highway has no instruction for float16, it rounds otherwise and has no infinity.
  if constexpr (HWY_TARGET == HWY_SSSE3 &&
                (std::is_same_v<To, hwy::float16_t> || std::is_same_v<From, hwy::float16_t>))
    return 0;
  return convert_vectors<To, From>(source, target, count, [](auto to, auto values) {
    if constexpr (sizeof(To) > sizeof(From)) {
      return hn::PromoteTo(to, values);
    } else {
      return hn::DemoteTo(to, values);
    }
  });
}

/// Highway's own conversion truncates.
int64_t to_bfloat16(const void* source, void* target, int64_t count) {
  return convert_vectors<uint16_t, float>(source, target, count, [](auto to, Vec<float> values) {
    const auto bits = hn::BitCast(Tag<uint32_t>(), values);
    const auto is_odd = hn::And(hn::ShiftRight<16>(bits), splat(1U));
    const auto rounded = hn::ShiftRight<16>(hn::Add(hn::Add(bits, splat(0x7fffU)), is_odd));
    const auto is_nan = hn::RebindMask(Tag<uint32_t>(), hn::IsNaN(values));
    return hn::DemoteTo(
        to, hn::BitCast(Tag<int32_t>(), hn::IfThenElse(is_nan, splat(0x7fc0U), rounded)));
  });
}

constexpr ConvertKernels kTable{fill,
                                bytes_to_floats,
                                copy,
                                reverse,
                                transpose_bytes,
                                transpose_squares<uint16_t>,
                                convert<float, hwy::float16_t>,
                                convert<hwy::float16_t, float>,
                                convert<float, hwy::bfloat16_t>,
                                to_bfloat16,
                                convert<float, double>,
                                convert<double, float>};
RL_KERNEL_TABLE(kTable)

}  // namespace
}  // namespace rushlight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rushlight::cpu {
RL_EXPORT_KERNELS(ConvertKernels, convert_kernels)
}
#endif
