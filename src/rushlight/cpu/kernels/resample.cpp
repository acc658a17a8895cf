#include "rushlight/cpu/kernels/resample.h"

#include "rushlight/cpu/kernels/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "rushlight/cpu/kernels/resample.cpp"
#include <hwy/foreach_target.h>

#include "rushlight/cpu/kernels/channel_transform-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rushlight::cpu::HWY_NAMESPACE {
namespace {

struct NoTransform {
  HWY_INLINE auto operator()(int64_t /*channel*/, int64_t /*count*/) const {
    return [](auto x) { return x; };
  }
};

/// Calls `body(at)`, where `at(channel, count)` returns the transform of a vector of channels.
template <class T, class Body>
HWY_INLINE void with_transform(const ChannelTransform& pending, const Body& body) {
  if constexpr (std::is_same_v<T, float>) {
    if (!pending.is_identity()) {
      const ChannelTransform transform = pending;  // A copy that the stores cannot alias.
      return with_activation(transform.activation, [&](const auto activate) {
        body([=](int64_t channel, int64_t count) {
          return [=](Vec<float> x) {
            return activate(transform.mean ? AffineLanes(transform, channel, count)(x) : x).v;
          };
        });
      });
    }
  }
  body(NoTransform());
}

/// Calls `step(channel)` for whole vectors that cover the channels. The last two may overlap.
template <class D, class Step>
HWY_INLINE void for_each_overlapping(D tag, int64_t channels, const Step& step) {
  const int64_t last = channels - hn::MaxLanes(tag);
  for (int64_t c = 0; c < channels; c += hn::MaxLanes(tag)) step(HWY_MIN(c, last));
}

/// One row of the target, and the source rows that it reads.
template <class T>
struct TargetRow {
  int64_t image, source_offset, offset;
  const WeightedRow<T>* rows;
  int64_t count;
};

template <class T, class Visit>
HWY_INLINE void for_each_row(const RowBlock<T>& block, const Visit& visit) {
  const RowTaps<T> taps = block.rows;
  int64_t image = block.first_row / taps.target_rows, y = block.first_row % taps.target_rows;
  for (int64_t row = block.first_row, end = block.end_row; row < end; ++row) {
    visit(TargetRow<T>{image, image * taps.source_image_elements, row * taps.target_row_elements,
                       taps.rows + taps.starts[y], taps.starts[y + 1] - taps.starts[y]});
    if (++y == taps.target_rows) y = 0, ++image;
  }
}

/// The weighted sum of the rows' runs of `length` values, `kVectors` vectors at a time while so
/// many are left.
template <int kVectors, class T, class TransformAt>
HWY_INLINE void sum_runs(const T* source, const TransformAt& transform_at,
                         const WeightedRow<T>* rows, int64_t count, int64_t length, bool adds,
                         T* target) {
  const auto sum_vectors = [&](int64_t at, auto vectors, int64_t last_lanes) {
    const auto each = [&](const auto& step) {
#pragma GCC unroll 4
      for (int v = 0; v < vectors.value; ++v)
        step(v, at + v * kLanes<T>, v + 1 < vectors ? kLanes<T> : last_lanes);
    };
    Vec<T> sums[vectors];
    each([&](int v, int64_t, int64_t) { sums[v] = splat(T{-0.0}); });
    for (const WeightedRow<T>* row = rows; row != rows + count; ++row) {
      each([&](int v, int64_t c, int64_t lanes) {
        sums[v] = hn::MulAdd(transform_at(c, lanes)(load(source + row->offset + c, lanes)),
                             splat(row->weight), sums[v]);
      });
    }
    each([&](int v, int64_t c, int64_t lanes) {
      store(adds ? hn::Add(load(target + c, lanes), sums[v]) : sums[v], target + c, lanes);
    });
  };
  int64_t at = 0;
  for (; at + kVectors * kLanes<T> <= length; at += kVectors * kLanes<T>)
    sum_vectors(at, std::integral_constant<int, kVectors>(), kLanes<T>);
  for (; at < length; at += kLanes<T>)
    sum_vectors(at, std::integral_constant<int, 1>(), length - at);
}

constexpr int64_t kStreams = 8;  // As many rows as prefetchers follow well.

template <class T>
[[gnu::flatten]] HWY_NOINLINE void sum_rows(const T* source, const ChannelTransform& transform,
                                            const WeightedRow<T>* rows, int64_t count,
                                            const RowSpan& span, T* target) {
  const bool flat = !transform.mean && span.channels == span.pixel_stride;
  const int64_t run = flat ? (span.end - span.begin) * span.channels : span.channels;
  const int64_t stride = flat ? run : span.pixel_stride;
  const int64_t begin = span.begin * span.pixel_stride, end = span.end * span.pixel_stride;
  with_transform<T>(transform, [&]<class TransformAt>(const TransformAt transform_at) {
    for (int64_t first = 0; first < count; first += kStreams) {
      for (int64_t pixel = begin; pixel < end; pixel += stride) {
        sum_runs<std::is_same_v<TransformAt, NoTransform> ? 4 : 1>(
            source + pixel, transform_at, rows + first, HWY_MIN(kStreams, count - first), run,
            first > 0, target + pixel);
      }
    }
  });
}

/// Calls `visit(step, pick, lanes that take part)` for the steps of a vector of the target, where
/// `pick(row)` gives the step's values.
template <class T, class Visit>
HWY_INLINE void for_each_step(const ColumnTaps<T>& taps, int64_t vector, const Visit& visit) {
  const Tag<LaneIndex<T>> ints;
  for (int64_t i = taps.step_starts[vector]; i < taps.step_starts[vector + 1]; ++i) {
    const auto picks = load(taps.picks + i * kLanes<T>);
    const auto indices = hn::IndicesFromVec(Tag<T>(), hn::And(picks, hn::Set(ints, kLanes<T> - 1)));
    const auto pick = [&, offset = taps.steps[i].offset](const T* row) {
      return hn::TableLookupLanes(load(row + offset, taps.source_elements), indices);
    };
    visit(i, pick, hn::RebindMask(Tag<T>(), hn::Gt(picks, hn::Set(ints, -1))));
  }
}

template <class T>
[[gnu::flatten]] HWY_NOINLINE void sum_wide_pixels(const T* source, const ColumnTaps<T> taps,
                                                   T fill, const RowSpan span,
                                                   int64_t source_stride, T* target) {
  const Tag<T> tag;
  for (int64_t x = span.begin; x < span.end; ++x) {
    const int64_t* indices = taps.indices + taps.starts[x];
    const T* weights = taps.weights + taps.starts[x];
    const int64_t count = taps.starts[x + 1] - taps.starts[x];
    T* to = target + x * span.pixel_stride;
    const auto tap = [&](int64_t i) {
      return
          [tag, from = source + indices[i] * source_stride, weight = hn::Set(tag, weights[i])](
              int64_t c, Vec<T> sum) { return hn::MulAdd(hn::LoadU(tag, from + c), weight, sum); };
    };
    const auto write = [&](const auto& value) {
      for_each_overlapping(tag, span.channels,
                           [&](int64_t c) { hn::StoreU(value(c), tag, to + c); });
    };
    const auto start = hn::Set(tag, count == 0 ? fill : T{-0.0});
    if (count == 1) {
      write([start, only = tap(0)](int64_t c) { return only(c, start); });
    } else if (count == 2) {
      write([start, a = tap(0), b = tap(1)](int64_t c) { return b(c, a(c, start)); });
    } else {
      write([&](int64_t c) {
        auto sum = start;
        for (int64_t i = 0; i < count; ++i) sum = tap(i)(c, sum);
        return sum;
      });
    }
  }
}

/// Several rows share the work of finding each tap, and their sums do not wait on each other.
template <class T>
[[gnu::flatten]] HWY_NOINLINE void sum_narrow_pixels(const T* const* sources,
                                                     const ColumnTaps<T>& taps, T fill,
                                                     const RowSpan span, T* const* targets) {
  const auto each_row = [](const auto& visit) {
#pragma GCC unroll 4
    for (int64_t r = 0; r < kRowsAtOnce; ++r) visit(r);
  };
  for (int64_t x = span.begin; x < span.end && !taps.steps; ++x) {
    const hn::CappedTag<T, 1> one;
    for (int64_t c = 0; c < span.channels; ++c) {
      hn::Vec<decltype(one)> sums[kRowsAtOnce];
      each_row([&](int64_t r) {
        sums[r] = hn::Set(one, taps.starts[x] == taps.starts[x + 1] ? fill : T{-0.0});
      });
      for (int64_t i = taps.starts[x]; i < taps.starts[x + 1]; ++i) {
        const int64_t at = taps.indices[i] * span.channels + c;
        const auto weight = hn::LoadU(one, taps.weights + i);
        each_row([&](int64_t r) {
          sums[r] = hn::MulAdd(hn::LoadU(one, sources[r] + at), weight, sums[r]);
        });
      }
      each_row([&](int64_t r) { hn::StoreU(sums[r], one, targets[r] + x * span.channels + c); });
    }
  }
  const int64_t end = span.end * span.channels;
  for (int64_t i = span.begin * span.channels; i < end && taps.steps; i += kLanes<T>) {
    Vec<T> sums[kRowsAtOnce];
    each_row([&](int64_t r) { sums[r] = splat(T{-0.0}); });
    auto reached = hn::FirstN(Tag<T>(), 0);
    for_each_step(taps, i / kLanes<T>, [&](int64_t step, const auto& pick, auto active) {
      const Vec<T> weights = load(taps.step_weights + step * kLanes<T>);
      each_row([&](int64_t r) {
        sums[r] = hn::IfThenElse(active, hn::MulAdd(pick(sources[r]), weights, sums[r]), sums[r]);
      });
      reached = hn::Or(reached, active);
    });
    each_row([&](int64_t r) {
      store(hn::IfThenElse(reached, sums[r], splat(fill)), targets[r] + i, end - i);
    });
  }
}

template <class T>
[[gnu::flatten]] void sum(const RowBlock<T>& block, const T* source,
                          const ChannelTransform& transform, T fill, T* scratch, T* target) {
  const RowSpan span = block.span;
  const int64_t source_stride = block.source_span.pixel_stride;
  const bool plain = transform.is_identity();
  // Rows so short that a call would cost more than their sum.
  const int64_t length = block.columns.source_elements;
  const bool tiny = plain && length <= 2 * kLanes<T> && span.channels == source_stride;
  const T* sources[kRowsAtOnce];
  T* targets[kRowsAtOnce];
  int64_t waiting = 0;
  // Rows are combined first: that needs no shuffles, whatever the layout.
  for_each_row(block, [&](const TargetRow<T>& row) {
    T* to = target + row.offset;
    if (row.count == 0) {
      const int64_t run = span.channels == span.pixel_stride ? span.end - span.begin : 1;
      for (int64_t x = span.begin; x < span.end; x += run) {
        for_each_vector<T>(run * span.channels, [&](int64_t c, int64_t lanes) {
          store(splat(fill), to + x * span.pixel_stride + c, lanes);
        });
      }
      return;
    }
    const T* from = source + row.source_offset + row.rows->offset;
    if (row.count > 1 || row.rows->weight != 1 || !plain) {
      T* combined = scratch + waiting * length;
      if (tiny && row.count <= kStreams) {
        sum_runs<1>(source + row.source_offset, NoTransform(), row.rows, row.count, length, false,
                    combined);
      } else {
        sum_rows(source + row.source_offset, plain ? transform : transform.at(row.image), row.rows,
                 row.count, block.source_span, combined);
      }
      from = combined;
    }
    if (span.channels >= kLanes<T>)
      return sum_wide_pixels(from, block.columns, fill, span, source_stride, to);
    sources[waiting] = from;
    targets[waiting] = to;
    waiting = (waiting + 1) % kRowsAtOnce;
    if (waiting == 0) sum_narrow_pixels(sources, block.columns, fill, span, targets);
  });
  if (waiting == 0) return;
  for (; waiting < kRowsAtOnce; ++waiting)
    sources[waiting] = sources[0], targets[waiting] = targets[0];
  sum_narrow_pixels(sources, block.columns, fill, span, targets);
}

template <class D>
class Winner {
 public:
  using T = hn::TFromD<D>;
  using Codes = hn::RebindToUnsigned<D>;

  /// Lanes that never see more than minus infinity keep code 0, which is the window's first tap.
  HWY_INLINE Winner() : best_(hn::Neg(hn::Inf(D()))), code_(hn::Zero(Codes())) {}

  HWY_INLINE hn::Mask<D> beaten_by(hn::Vec<D> x) const {
    return hn::Or(hn::Gt(x, best_), hn::IsNaN(x));
  }

  HWY_INLINE void take(hn::Mask<D> lanes, hn::Vec<D> x, int64_t code) {
    best_ = hn::IfThenElse(lanes, x, best_);
    code_ = hn::IfThenElse(hn::RebindMask(Codes(), lanes), hn::Set(Codes(), code), code_);
  }

  HWY_INLINE void write(T* target, WinnerCodes codes, int64_t offset) const {
    hn::StoreU(best_, D(), target + offset);
    if (!codes.data) return;
    if (codes.wide) return write_codes(static_cast<uint32_t*>(codes.data) + offset);
    write_codes(static_cast<uint8_t*>(codes.data) + offset);
  }

  HWY_INLINE void write(T* target, WinnerCodes codes, int64_t offset, int64_t count) const {
    if (count >= kLanes<T>) return write(target, codes, offset);
    store(best_, target + offset, count);
    if (!codes.data) return;
    HWY_ALIGN hn::TFromD<Codes> lanes[kLanes<T>];
    store(code_, lanes);
    for (int64_t i = 0; i < count; ++i) {
      if (codes.wide) static_cast<uint32_t*>(codes.data)[offset + i] = lanes[i];
      if (!codes.wide) static_cast<uint8_t*>(codes.data)[offset + i] = lanes[i];
    }
  }

 private:
  template <class Code>
  HWY_INLINE void write_codes(Code* target) const {
    const hn::Rebind<Code, D> narrow;
    if constexpr (sizeof(Code) == sizeof(T)) {
      hn::StoreU(code_, narrow, target);
    } else {
      hn::StoreU(hn::TruncateTo(narrow, code_), narrow, target);
    }
  }

  hn::Vec<D> best_;
  hn::Vec<Codes> code_;
};

template <class T>
[[gnu::flatten]] HWY_NOINLINE void row_maximum(const T* source, const ChannelTransform& transform,
                                               const WeightedRow<T>* rows, int64_t count,
                                               const ColumnTaps<T>& columns,
                                               const RowSpan& row_span, int64_t source_stride,
                                               T* target, WinnerCodes codes) {
  const ColumnTaps<T> taps = columns;
  const RowSpan span = row_span;
  const auto over_pixels = [&]<class D>(D tag, const auto transform_at) {
    for (int64_t x = span.begin; x < span.end; ++x) {
      const int64_t* indices = taps.indices + taps.starts[x];
      const int64_t width = taps.starts[x + 1] - taps.starts[x];
      for_each_overlapping(tag, span.channels, [&](int64_t c) {
        const auto settle = transform_at(c, kLanes<T>);
        Winner<D> winner;
        for (const WeightedRow<T>* row = rows; row != rows + count; ++row) {
          const T* from = source + row->offset + c;
          const auto code = static_cast<int64_t>(row->weight);
          for (int64_t i = 0; i < width; ++i) {
            const auto value = settle(hn::LoadU(tag, from + indices[i] * source_stride));
            winner.take(winner.beaten_by(value), value, code + i);
          }
        }
        winner.write(target, codes, x * span.pixel_stride + c);
      });
    }
  };
  if (span.channels >= kLanes<T>) {
    return with_transform<T>(transform, [&](const auto at) { over_pixels(Tag<T>(), at); });
  }
  if (!taps.steps) {
    return over_pixels(hn::CappedTag<T, 1>(), NoTransform());
  }
  const int64_t end = span.end * span.channels;
  for (int64_t i = span.begin * span.channels; i < end; i += kLanes<T>) {
    Winner<Tag<T>> winner;
    for (const WeightedRow<T>* row = rows; row != rows + count; ++row) {
      const auto code = static_cast<int64_t>(row->weight);
      for_each_step(taps, i / kLanes<T>, [&](int64_t step, const auto& pick, auto active) {
        const Vec<T> x = pick(source + row->offset);
        winner.take(hn::And(active, winner.beaten_by(x)), x, code + taps.steps[step].tap);
      });
    }
    winner.write(target, codes, i, end - i);
  }
}

/// `row_maximum` without codes or a transform, for at least `kVectors` vectors of channels. These
/// share the work of finding each tap, and do not wait on each other.
template <int kVectors, class T>
HWY_NOINLINE void plain_row_maximum(const T* source, const WeightedRow<T>* rows, int64_t count,
                                    const ColumnTaps<T> taps, const RowSpan span,
                                    int64_t source_stride, T* target) {
  constexpr int64_t kWidth = kVectors * kLanes<T>;
  for (int64_t x = span.begin; x < span.end; ++x) {
    const int64_t *first = taps.indices + taps.starts[x], *last = taps.indices + taps.starts[x + 1];
    for (int64_t next = 0; next < span.channels; next += kWidth) {
      const int64_t c = HWY_MIN(next, span.channels - kWidth);
      Vec<T> best[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) best[v] = hn::Neg(hn::Inf(Tag<T>()));
      for (const WeightedRow<T>* row = rows; row != rows + count; ++row) {
        for (const int64_t* index = first; index != last; ++index) {
          const T* from = source + row->offset + *index * source_stride + c;
#pragma GCC unroll 4
          for (int v = 0; v < kVectors; ++v) {
            const Vec<T> value = load(from + v * kLanes<T>);
            best[v] = hn::IfThenElse(hn::IsNaN(value), value, hn::Max(value, best[v]));
          }
        }
      }
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        store(best[v], target + x * span.pixel_stride + c + v * kLanes<T>);
    }
  }
}

template <class T>
void window_maximum(const RowBlock<T>& block, const T* source, const ChannelTransform& transform,
                    T* target, WinnerCodes codes) {
  const int64_t stride = block.source_span.pixel_stride, channels = block.span.channels;
  const bool is_plain = !codes.data && transform.is_identity() && channels >= 2 * kLanes<T>;
  const auto plain =
      channels % (4 * kLanes<T>) == 0 ? plain_row_maximum<4, T> : plain_row_maximum<2, T>;
  for_each_row(block, [&](const TargetRow<T>& row) {
    if (is_plain) {
      return plain(source + row.source_offset, row.rows, row.count, block.columns, block.span,
                   stride, target + row.offset);
    }
    row_maximum(source + row.source_offset, transform.at(row.image), row.rows, row.count,
                block.columns, block.span, stride, target + row.offset, codes.at(row.offset));
  });
}

template <class T>
[[gnu::flatten]] void sum_row_winners(const T* source, const uint8_t* codes,
                                      const WeightedRow<T>* rows, int64_t count,
                                      const ColumnTaps<T>& columns, const RowSpan& row_span,
                                      T* target) {
  const ColumnTaps<T> taps = columns;
  const RowSpan span = row_span;
  const hn::Rebind<int32_t, Tag<T>> ints;
  for (int64_t x = span.begin; x < span.end; ++x) {
    const int64_t first = taps.starts[x], last = taps.starts[x + 1];
    for_each_overlapping(Tag<T>(), span.channels, [&](int64_t c) {
      Vec<T> sum = splat(T{0});
      for (const WeightedRow<T>* row = rows; row != rows + count; ++row) {
        for (int64_t i = first; i < last; ++i) {
          const int64_t at = row->offset + taps.indices[i] * span.pixel_stride + c;
          const auto code =
              hn::PromoteTo(ints, hn::LoadU(hn::Rebind<uint8_t, Tag<T>>(), codes + at));
          Vec<T> winner;
          if constexpr (std::is_same_v<T, float>) {
            winner = hn::ConvertTo(Tag<T>(), code);
          } else {
            winner = hn::PromoteTo(Tag<T>(), code);
          }
          const auto won = hn::Eq(winner, splat(row->weight + taps.weights[i]));
          sum = hn::Add(sum, hn::IfThenElseZero(won, load(source + at)));
        }
      }
      store(sum, target + x * span.pixel_stride + c);
    });
  }
}

template <class T>
void sum_winners(const RowBlock<T>& block, const T* source, const uint8_t* codes, T* target) {
  for_each_row(block, [&](const TargetRow<T>& row) {
    sum_row_winners(source + row.source_offset, codes + row.source_offset, row.rows, row.count,
                    block.columns, block.span, target + row.offset);
  });
}

template <class T>
constexpr ResampleKernels<T> kKernels{kLanes<T>, sum<T>, window_maximum<T>, sum_winners<T>};
RL_KERNEL_TABLE(kKernels<float>)

}  // namespace
}  // namespace rushlight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rushlight::cpu {
const ResampleKernels<float>& resample_kernels(float) { return *RL_DISPATCH(kernel_table)(); }
const ResampleKernels<double>& resample_kernels(double) {
  return HWY_STATIC_DISPATCH(kKernels)<double>;
}
}  // namespace rushlight::cpu
#endif
