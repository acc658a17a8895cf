#include "rushlight/cpu/kernels/block_product.h"

#include "rushlight/base/config.h"
#include "rushlight/cpu/kernels/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "rushlight/cpu/kernels/block_product.cpp"
#include <hwy/foreach_target.h>

#include "rushlight/cpu/kernels/block_product-inl.h"
#include "rushlight/cpu/kernels/channel_transform-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rushlight::cpu::HWY_NAMESPACE {
namespace {

constexpr int kTileVectors = kVectorRegisters / 8;

/// Eight sums hide the latency of a multiply-add. More rows would run out of integer registers.
constexpr int tile_rows(int64_t vectors) { return vectors == 1 ? 8 : 6; }

/// Where speed matters less than code size, leftover rows are taken one at a time.
template <class T>
constexpr bool kEveryHeight = sizeof(T) == 4 && HWY_TARGET != HWY_SSSE3;

template <class T>
struct Cursor : TileCursor<T> {
  HWY_INLINE explicit Cursor(const BlockProduct<T>& product) : TileCursor<T>(product) {}

  int64_t a_depth_stride, b_depth_stride;
  int64_t rows_left, last_lanes;
  T* spill;  // Room for a tile.

  bool has_residual = false, clamps = false;
  uintptr_t to_residual;  // In bytes, from an element of C.
  T floor, ceiling;

  HWY_INLINE const T* residual_of(const T* c) const {
    return reinterpret_cast<const T*>(reinterpret_cast<uintptr_t>(c) + to_residual);
  }
};

/// Where masked stores are slow, a tile with a partly filled last vector ends here.
template <class T>
HWY_NOINLINE void store_spilled(const Cursor<T>& cursor, int rows, int vectors) {
  const int64_t columns = (vectors - 1) * kLanes<T> + cursor.last_lanes;
  for (int r = 0; r < rows; ++r) {
    T* const row = cursor.c.base + cursor.c.offsets[r];
    const T* const addend = cursor.accumulate ? row : cursor.bias;
    const T* const sums = cursor.spill + r * vectors * kLanes<T>;
    for_each_vector<T>(columns, [&](int64_t i, int64_t count) {
      Vec<T> sum = load(sums + i);
      if (addend) sum = hn::Add(sum, load(addend + i, count));
      if (cursor.has_residual) sum = hn::Add(sum, load(cursor.residual_of(row) + i, count));
      if constexpr (sizeof(T) == sizeof(float)) {
        if (cursor.clamps)
          sum = hardtanh<Floats>(sum, splat(cursor.floor), splat(cursor.ceiling)).v;
      }
      store(sum, row + i, count);
    });
  }
}

template <class T, int kRows, int kVectors>
HWY_INLINE void store_tile(const Cursor<T>& cursor, Vec<T> (&sums)[kRows][kVectors]) {
  constexpr bool kMasks = HWY_TARGET == HWY_AVX3;
  const auto each_sum = [&](const auto& visit) RL_INLINE_LAMBDA {
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) visit(sums[r][v], r, v);
    }
  };
  if (!kMasks && HWY_UNLIKELY(cursor.last_lanes < kLanes<T>)) {
    T* const spill = cursor.spill;
    each_sum([&](Vec<T>& sum, int r, int v)
                 RL_INLINE_LAMBDA { store(sum, spill + (r * kVectors + v) * kLanes<T>); });
    return store_spilled(cursor, kRows, kVectors);
  }
  const auto last = hn::FirstN(Tag<T>(), cursor.last_lanes);
  const auto add = [&](Vec<T>& sum, const T* row, int v) RL_INLINE_LAMBDA {
    const T* from = row + v * kLanes<T>;
    sum = hn::Add(sum,
                  kMasks && v + 1 == kVectors ? hn::MaskedLoad(last, Tag<T>(), from) : load(from));
  };
  T* rows[kRows];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) rows[r] = cursor.c.base + cursor.c.offsets[r];
  if (cursor.accumulate) {
    each_sum([&](Vec<T>& sum, int r, int v) RL_INLINE_LAMBDA { add(sum, rows[r], v); });
  } else if (const T* bias = cursor.bias) {
    each_sum([&](Vec<T>& sum, int, int v) RL_INLINE_LAMBDA { add(sum, bias, v); });
  }
  if constexpr (sizeof(T) == sizeof(float)) {
    if (cursor.has_residual) {
      each_sum([&](Vec<T>& sum, int r, int v)
                   RL_INLINE_LAMBDA { add(sum, cursor.residual_of(rows[r]), v); });
    }
    if (cursor.clamps) {
      const Floats floor = splat(cursor.floor), ceiling = splat(cursor.ceiling);
      each_sum([&](Vec<T>& sum, int, int)
                   RL_INLINE_LAMBDA { sum = hardtanh(Floats(sum), floor, ceiling).v; });
    }
  }
  each_sum([&](Vec<T>& sum, int r, int v) RL_INLINE_LAMBDA {
    T* to = rows[r] + v * kLanes<T>;
    kMasks&& v + 1 == kVectors ? hn::BlendedStore(sum, last, Tag<T>(), to) : store(sum, to);
  });
}

/// With `kPairs`, each lane of the factors is two bfloat16 numbers, and both products are added.
template <bool kPairs, class V>
HWY_INLINE V multiply_add(V a, V b, V sum) {
  if constexpr (kPairs) {
#if HWY_TARGET == HWY_AVX3
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#endif
    return sum;
  } else {
    return hn::MulAdd(a, b, sum);
  }
}

template <class T, bool kPairs, int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const Cursor<T>* cursor) {
  const T* a[kRows];
  Vec<T> sums[kRows][kVectors];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    a[r] = cursor->a.base + cursor->a.offsets[r];
    pin(a[r]);
    const T* c = cursor->c.base + cursor->c.offsets[r];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      sums[r][v] = hn::Zero(Tag<T>());
      if (v * kLanes<T> * sizeof(T) % 64 == 0) __builtin_prefetch(c + v * kLanes<T>);
    }
  }
  for (int r = 0; r < kRows && HWY_UNLIKELY(cursor->has_residual); ++r) {
    const T* residual = cursor->residual_of(cursor->c.base + cursor->c.offsets[r]);
#pragma GCC unroll 4
    for (size_t i = 0; i < kVectors * kLanes<T>; i += 64 / sizeof(T))
      __builtin_prefetch(residual + i);
  }
  for (const Tap* tap = cursor->taps; tap != cursor->taps_end; ++tap) {
    int64_t k = tap->a, left = cursor->depth;
    const T* b = cursor->b + tap->b;
    do {
      pin(cursor);
      int64_t steps = left;
      if (HWY_UNLIKELY(cursor->burst_lines > 0)) {
        prefetch_burst(*cursor->prefetch, cursor->burst_lines);
        steps = HWY_MIN(left, kBurstInterval);
      }
      left -= steps;
      const int64_t a_stride = cursor->a_depth_stride, b_stride = cursor->b_depth_stride;
      do {
        pin(k);
        pin(b);
        Vec<T> columns[kVectors];
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) columns[v] = load(b + v * kLanes<T>);
#pragma GCC unroll 8
        for (int r = 0; r < kRows; ++r) {
          const Vec<T> factor = splat(a[r][k]);
#pragma GCC unroll 4
          for (int v = 0; v < kVectors; ++v)
            sums[r][v] = multiply_add<kPairs>(factor, columns[v], sums[r][v]);
        }
        k += a_stride;
        b += b_stride;
      } while (--steps != 0);
    } while (left != 0);
  }
  store_tile<T, kRows, kVectors>(*cursor, sums);
}

/// Takes the panel's remaining rows with tiles of at most `kRows`. A few slightly shorter tiles
/// are faster than one very short one, which has too few sums to hide their latency.
template <class T, bool kPairs, int kVectors, int kRows = tile_rows(kVectors)>
HWY_INLINE void multiply_rows(Cursor<T>& cursor) {
  const int64_t rows = cursor.rows_left;
  int64_t tiles = kEveryHeight<T> ? rows - (rows + kRows - 1) / kRows * (kRows - 1) : rows / kRows;
  for (; tiles > 0; --tiles, cursor.rows_left -= kRows) {
    multiply_tile<T, kPairs, kRows, kVectors>(&cursor);
    cursor.a.advance(kRows);
    cursor.c.advance(kRows);
  }
  if constexpr (kRows > 1) {
    constexpr int kShorter = kEveryHeight<T> ? kRows - 1 : 1;
    if (cursor.rows_left > 0) multiply_rows<T, kPairs, kVectors, kShorter>(cursor);
  }
}

template <class T, bool kPairs, int kVectors = kTileVectors>
HWY_INLINE void multiply_panel(Cursor<T>& cursor, int64_t columns) {
  if constexpr (kVectors > 1) {
    if (columns <= (kVectors - 1) * kLanes<T>)
      return multiply_panel<T, kPairs, kVectors - 1>(cursor, columns);
  }
  cursor.last_lanes = columns - (kVectors - 1) * kLanes<T>;
  cursor.burst_lines = burst_lines(cursor.prefetch, cursor.depth, tile_rows(kVectors) * kVectors);
  multiply_rows<T, kPairs, kVectors>(cursor);
}

HWY_NOINLINE void activate_rows(const BlockProduct<float>& product, int64_t begin, int64_t end,
                                int64_t first_column, int64_t columns) {
  float* const c = product.c + first_column;
  const int64_t* const list = product.c_rows;
  const int64_t stride = product.c_row_stride;
  with_activation(product.epilogue.activation, [=](const auto activate) {
    for (int64_t r = begin; r < end; ++r) {
      float* const row = c + (list ? list[r] : r * stride);
      for_each_vector<float>(columns, [&](int64_t i, int64_t count) {
        store(activate(load(row + i, count)).v, row + i, count);
      });
    }
  });
}

template <class T, bool kPairs = false>
void multiply(const BlockProduct<T>& product) {
  constexpr BlockKernels<T> kSizes{kLanes<T>, kTileVectors, nullptr};
  const bool packed = product.panel_columns > 0;
  const int64_t width = packed ? product.panel_columns : kSizes.panel_columns(product.columns);
  HWY_ALIGN T spill[kMaxTileRows * kTileVectors * kLanes<T>];
  Cursor<T> cursor(product);
  cursor.a_depth_stride = product.a_depth_stride;
  cursor.b_depth_stride = product.b_depth_stride;
  cursor.spill = spill;
  cursor.b = product.b;
  if (const Epilogue& epilogue = product.epilogue; !epilogue.is_identity()) {
    cursor.has_residual = epilogue.residual != nullptr;
    cursor.to_residual =
        reinterpret_cast<uintptr_t>(epilogue.residual) - reinterpret_cast<uintptr_t>(product.c);
    cursor.clamps =
        epilogue.activation.is_clamp() && epilogue.activation.kind != ActivationKind::None;
    cursor.floor = epilogue.activation.floor();
    cursor.ceiling = epilogue.activation.ceiling();
  }
  // A clamp is applied in registers, and any other activation to a few tiles in the level-1 cache.
  const bool activates = !product.epilogue.activation.is_clamp();
  for (int64_t column = 0; column < product.columns; column += width) {
    cursor.a.restart(product.a);
    cursor.c.restart(product.c + column);
    cursor.bias = product.bias ? product.bias + column : nullptr;
    const int64_t columns = HWY_MIN(width, product.columns - column);
    for (int64_t row = 0, rows; row < product.rows; row += rows) {
      rows = product.rows - row;
      if (activates && rows > 3 * kTileRowMultiple) rows = 2 * kTileRowMultiple;
      cursor.rows_left = rows;
      multiply_panel<T, kPairs>(cursor, columns);
      if constexpr (sizeof(T) == sizeof(float)) {
        if (activates) activate_rows(product, row, row + rows, column, columns);
      }
    }
    cursor.b += packed ? product.b_panel_stride : width;
  }
}

template <class T>
constexpr BlockKernels<T> kKernels{kLanes<T>, kTileVectors, multiply<T>};
RL_TYPED_KERNEL_TABLES(kKernels)

#if HWY_TARGET == HWY_AVX3
constexpr BlockKernels<float> kPairKernels{kLanes<float>, kTileVectors, multiply<float, true>};
#endif

}  // namespace
}  // namespace rushlight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rushlight::cpu {
RL_EXPORT_TYPED_KERNELS(BlockKernels, block_kernels)

const BlockKernels<float>* bfloat16_pair_kernels() {
#if HWY_ARCH_X86
  if (!kInferenceOnly && active_target() == HWY_AVX3 && __builtin_cpu_supports("avx512bf16"))
    return HWY_CHOOSE_AVX3(kPairKernels);
#endif
  return nullptr;
}
}  // namespace rushlight::cpu
#endif
