#include "rushlight/cpu/kernels/grid_sample.h"

#include "rushlight/cpu/kernels/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "rushlight/cpu/kernels/grid_sample.cpp"
#include <hwy/foreach_target.h>

#include "rushlight/cpu/kernels/grid_taps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rushlight::cpu::HWY_NAMESPACE {
namespace {

/// Calls `visit(taps, first point, count)` for each block.
template <class T, class Visit>
HWY_INLINE void for_each_block(const GridSampling& sampling, const GridPoints<T>& points,
                               bool with_slopes, const Visit& visit) {
  GridTaps<T> taps(sampling, with_slopes);
  for (int64_t first = 0; first < points.count; first += kBlockPoints) {
    const int64_t count = HWY_MIN(kBlockPoints, points.count - first);
    taps.compute(points.coordinates + first * sampling.dimensions, count);
    visit(taps, first, count);
  }
}

/// Calls `visit(corner, pixel)` for the corners of a point that lie in the image.
template <class T, class Visit>
HWY_INLINE void for_each_corner(const GridTaps<T>& taps, int64_t point, const Visit& visit) {
  const auto visit_inside = [&](int corner) {
    const int64_t pixel = taps.pixels[corner][point];
    if (HWY_LIKELY(pixel >= 0)) visit(corner, pixel);
  };
  if (taps.corners == 1) return visit_inside(0);
  for (int first = 0; first < taps.corners; first += 4) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) visit_inside(first + i);
  }
}

constexpr int kMaxPlanes = 3;

/// Calls `visit(first channel, each)` for small groups of planes, which share the work of finding
/// pixels. `each(step)` calls `step(i)` for the planes of the group.
template <class Visit>
HWY_INLINE void for_each_group(int64_t channels, const Visit& visit) {
  int64_t c = 0;
  for (; c + kMaxPlanes <= channels; c += kMaxPlanes) {
    visit(c, [](const auto& step) { step(0), step(1), step(2); });
  }
  for (; c < channels; ++c) visit(c, [](const auto& step) { step(0); });
}

/// Reads a block's corners from planes. Gather instructions are slow, and corners that neighbour
/// along x are at most a pixel apart, so each such pair is copied by one scalar move.
template <class T>
class CornerReader {
 public:
  using Index = LaneIndex<T>;

  HWY_INLINE CornerReader(const GridTaps<T>& taps, int64_t pixels)
      : taps_(taps), span_(taps.corners > 1 && pixels > 1 ? 2 : 1), moves_(taps.corners / span_) {
    const hn::RebindToUnsigned<Tag<Index>> unsigned_lanes;  // In which outside is far away.
    const auto last = hn::Set(unsigned_lanes, pixels - span_);
    for (int move = 0; move < moves_; ++move) {
      for (int64_t i = 0; i < kBlockPoints; i += kLanes<T>) {
        const auto a = hn::BitCast(unsigned_lanes, load(taps.pixels[move * span_] + i));
        const auto b = hn::BitCast(unsigned_lanes, load(taps.pixels[move * span_ + span_ - 1] + i));
        store(hn::BitCast(Tag<Index>(), hn::Min(hn::Min(a, b), last)), from_[move] + i);
      }
    }
  }

  template <class Each>
  HWY_INLINE void read(const T* planes, int64_t stride, Each each) {
    span_ == 2 ? copy<2>(planes, stride, each) : copy<1>(planes, stride, each);
  }

  /// Calls `visit(plane, corner, values)` for a vector of points. Outside the image, values are 0.
  template <class Each, class Visit>
  HWY_INLINE void for_each_corner(int64_t point, Each each, const Visit& visit) const {
    const auto where = [](hn::Mask<Tag<Index>> mask) { return hn::RebindMask(Tag<T>(), mask); };
    for (int64_t move = 0; move < moves_; ++move) {
      const auto from = load(from_[move] + point);
      const int64_t at = move * kBlockPoints + point;
      if (span_ == 1) {
        const auto inside = where(hn::Eq(load(taps_.pixels[move] + point), from));
        each([&](int i) { visit(i, move, hn::IfThenElseZero(inside, load(values_[i] + at))); });
        continue;
      }
      const auto first = load(taps_.pixels[2 * move] + point),
                 second = load(taps_.pixels[2 * move + 1] + point);
      each([&](int i) {
        const Vec<T> low = load(values_[i] + 2 * at), high = load(values_[i] + 2 * at + kLanes<T>);
        const Vec<T> left = hn::ConcatEven(Tag<T>(), high, low),
                     right = hn::ConcatOdd(Tag<T>(), high, low);
        const auto pick = [&](Vec<Index> pixel) {
          return hn::IfThenElse(where(hn::Eq(pixel, from)), left,
                                hn::IfThenElseZero(where(hn::Gt(pixel, from)), right));
        };
        visit(i, 2 * move, pick(first));
        visit(i, 2 * move + 1, pick(second));
      });
    }
  }

 private:
  template <int kSpan, class Each>
  HWY_INLINE void copy(const T* planes, int64_t stride, Each each) {
    const Index* from = from_[0];
    const int64_t count = moves_ * kBlockPoints;
    const T* plane[kMaxPlanes];
    each([&](int i) { plane[i] = planes + i * stride; });
    for (int64_t first = 0; first < count; first += 4) {
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) {
        const int64_t pixel = from[first + k];
        each([&](int i) {
          __builtin_memcpy(values_[i] + (first + k) * kSpan, plane[i] + pixel, kSpan * sizeof(T));
        });
      }
    }
  }

  const GridTaps<T>& taps_;
  const int span_, moves_;
  HWY_ALIGN Index from_[kMaxCorners][kBlockPoints];
  HWY_ALIGN T values_[kMaxPlanes][(kMaxCorners + 3) * kBlockPoints];  // Padded against aliasing.
};

/// The nearest pixels of a block, moved straight from planes to planes.
template <class T>
HWY_INLINE void move_nearest(const GridTaps<T>& taps, int64_t count, int64_t channels,
                             PixelArray<const T> image, PixelArray<T> values) {
  using Index = LaneIndex<T>;
  HWY_ALIGN Index from[kBlockPoints];
  uint64_t strays = 0;  // A bit for each point that is outside the image, or nowhere.
  static_assert(kBlockPoints <= 64);
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    const Vec<Index> pixel = load(taps.pixels[0] + i), zero = splat(Index{0});
    const auto is_stray =
        hn::Or(hn::RebindMask(Tag<T>(), hn::Lt(pixel, zero)), hn::IsNaN(load(taps.start + i)));
    uint8_t bits[8] = {};
    hn::StoreMaskBits(Tag<T>(), is_stray, bits);
    strays |= (bits[0] | uint64_t{bits[1]} << 8) << i;
    store(hn::Max(pixel, zero), from + i);
  }
  strays &= ~uint64_t{0} >> (64 - count);
  for_each_group(channels, [&](int64_t c, auto each) {
    const T* planes[kMaxPlanes];
    T* rows[kMaxPlanes];
    each([&](int i) {
      planes[i] = image.data + (c + i) * image.stride;
      rows[i] = values.data + (c + i) * values.stride;
    });
    // Four values go in one store, as stores are the scarcer.
    int64_t point = 0;
    for (; point + 4 <= count; point += 4) {
      const int64_t a = from[point], b = from[point + 1], p = from[point + 2], q = from[point + 3];
      each([&](int i) {
        using Four [[gnu::vector_size(4 * sizeof(T))]] = T;
        const Four four{planes[i][a], planes[i][b], planes[i][p], planes[i][q]};
        __builtin_memcpy(rows[i] + point, &four, sizeof(four));
      });
    }
    for (; point < count; ++point) each([&](int i) { rows[i][point] = planes[i][from[point]]; });
    for (uint64_t left = strays; left != 0; left &= left - 1) {
      const int stray = __builtin_ctzll(left);
      each([&](int i) { rows[i][stray] = taps.start[stray]; });
    }
  });
}

template <class T>
[[gnu::flatten]] void sample(const GridSampling& sampling, const GridPoints<T>& points,
                             PixelArray<const T> image, PixelArray<T> values) {
  const int64_t channels = points.channels;
  for_each_block(
      sampling, points, false, [&](const GridTaps<T>& taps, int64_t first, int64_t count) {
        if (points.planar && taps.corners == 1 && taps.weights[0][0][0] == 1)
          return move_nearest(taps, count, channels, image, {values.data + first, values.stride});
        if (points.planar) {
          CornerReader<T> reader(taps, sampling.pixels());
          for_each_group(channels, [&](int64_t c, auto each) {
            reader.read(image.data + c * image.stride, image.stride, each);
            for_each_vector<T>(count, [&](int64_t point, int64_t lanes) {
              Vec<T> sums[kMaxPlanes];
              each([&](int i) { sums[i] = load(taps.start + point); });
              reader.for_each_corner(point, each, [&](int i, int64_t corner, Vec<T> x) {
                sums[i] = hn::MulAdd(x, load(taps.weights[0][corner] + point), sums[i]);
              });
              each([&](int i) {
                store(sums[i], values.data + (c + i) * values.stride + first + point, lanes);
              });
            });
          });
          return;
        }
        for (int64_t point = 0; point < count; ++point) {
          for_each_vector<T>(channels, [&](int64_t c, int64_t lanes) {
            Vec<T> sum = splat(taps.start[point]);
            for_each_corner(taps, point, [&](int corner, int64_t pixel) {
              sum = hn::MulAdd(load(image.data + pixel * image.stride + c, lanes),
                               splat(taps.weights[0][corner][point]), sum);
            });
            store(sum, values.data + (first + point) * values.stride + c, lanes);
          });
        }
      });
}

template <class T>
[[gnu::flatten]] void scatter(const GridSampling& sampling, const GridPoints<T>& points,
                              PixelArray<const T> values, PixelArray<T> image) {
  const int64_t channels = points.channels;
  for_each_block(
      sampling, points, false, [&](const GridTaps<T>& taps, int64_t first, int64_t count) {
        for_each_group(points.planar ? channels : 0, [&](int64_t c, auto each) {
          const hn::CappedTag<T, 1> one;
          T* planes[kMaxPlanes];
          each([&](int i) { planes[i] = image.data + (c + i) * image.stride; });
          const T* rows[kMaxPlanes];
          each([&](int i) { rows[i] = values.data + (c + i) * values.stride + first; });
          hn::Vec<decltype(one)> value[kMaxPlanes];
          const auto add = [&](int64_t pixel, hn::Vec<decltype(one)> weight) {
            // Planes often lie whole pages apart, and a load then waits for the store before it.
            hn::Vec<decltype(one)> sums[kMaxPlanes];
            each([&](int i) {
              sums[i] = hn::MulAdd(value[i], weight, hn::LoadU(one, planes[i] + pixel));
            });
            each([&](int i) { hn::StoreU(sums[i], one, planes[i] + pixel); });
          };
          if (taps.corners == 1) {  // The nearest pixels all have one weight.
            const auto weight = hn::LoadU(one, taps.weights[0][0]);
            for (int64_t point = 0; point < count; ++point) {
              each([&](int i) { value[i] = hn::LoadU(one, rows[i] + point); });
              if (HWY_LIKELY(taps.pixels[0][point] >= 0)) add(taps.pixels[0][point], weight);
            }
            return;
          }
          for (int64_t point = 0; point < count; ++point) {
            each([&](int i) { value[i] = hn::LoadU(one, rows[i] + point); });
            for_each_corner(taps, point, [&](int corner, int64_t pixel) {
              add(pixel, hn::LoadU(one, taps.weights[0][corner] + point));
            });
          }
        });
        for (int64_t point = 0; point < count && !points.planar; ++point) {
          for_each_vector<T>(channels, [&](int64_t c, int64_t lanes) {
            const Vec<T> value = load(values.data + (first + point) * values.stride + c, lanes);
            for_each_corner(taps, point, [&](int corner, int64_t pixel) {
              T* to = image.data + pixel * image.stride + c;
              store(hn::MulAdd(value, splat(taps.weights[0][corner][point]), load(to, lanes)), to,
                    lanes);
            });
          });
        }
      });
}

/// Each corner's dot product, over the channels, with its point's values.
template <class T>
HWY_INLINE void multiply_corners(const GridTaps<T>& taps, const GridPoints<T>& points,
                                 int64_t pixels, int64_t first, int64_t count,
                                 PixelArray<const T> image, PixelArray<const T> values,
                                 T (&dots)[kMaxCorners][kBlockPoints]) {
  for (int corner = 0; corner < taps.corners; ++corner) {
    for (int64_t i = 0; i < kBlockPoints; i += kLanes<T>) store(splat(T{0}), dots[corner] + i);
  }
  if (points.planar) {
    CornerReader<T> reader(taps, pixels);
    for_each_group(points.channels, [&](int64_t c, auto each) {
      reader.read(image.data + c * image.stride, image.stride, each);
      for_each_vector<T>(count, [&](int64_t point, int64_t lanes) {
        Vec<T> factors[kMaxPlanes];
        each([&](int i) {
          factors[i] = load(values.data + (c + i) * values.stride + first + point, lanes);
        });
        reader.for_each_corner(point, each, [&](int i, int64_t corner, Vec<T> x) {
          store(hn::MulAdd(x, factors[i], load(dots[corner] + point)), dots[corner] + point);
        });
      });
    });
    return;
  }
  for (int64_t point = 0; point < count; ++point) {
    const T* from = values.data + (first + point) * values.stride;
    for_each_corner(taps, point, [&](int corner, int64_t pixel) {
      Vec<T> sum = splat(T{0});
      for_each_vector<T>(points.channels, [&](int64_t c, int64_t lanes) {
        sum = hn::MulAdd(load(image.data + pixel * image.stride + c, lanes), load(from + c, lanes),
                         sum);
      });
      dots[corner][point] = hn::GetLane(hn::SumOfLanes(Tag<T>(), sum));
    });
  }
}

template <class T>
[[gnu::flatten]] void slopes(const GridSampling& sampling, const GridPoints<T>& points,
                             PixelArray<const T> image, PixelArray<const T> values, T* gradient) {
  const int dimensions = sampling.dimensions;
  for_each_block(
      sampling, points, true, [&](const GridTaps<T>& taps, int64_t first, int64_t count) {
        HWY_ALIGN T dots[kMaxCorners][kBlockPoints], block[3 * kBlockPoints];
        const int corners = taps.corners;
        multiply_corners(taps, points, sampling.pixels(), first, count, image, values, dots);
        for (int64_t i = 0; i < count; i += kLanes<T>) {
          const auto along = [&](int axis) {
            Vec<T> sum = load(taps.start + i);
            for (int corner = 0; corner < corners; ++corner) {
              sum = hn::MulAdd(load(dots[corner] + i), load(taps.weights[axis][corner] + i), sum);
            }
            return sum;
          };
          if (dimensions == 2) hn::StoreInterleaved2(along(0), along(1), Tag<T>(), block + 2 * i);
          if (dimensions == 3)
            hn::StoreInterleaved3(along(0), along(1), along(2), Tag<T>(), block + 3 * i);
        }
        __builtin_memcpy(gradient + first * dimensions, block, count * dimensions * sizeof(T));
      });
}

template <class T>
constexpr GridKernels<T> kKernels{sample<T>, scatter<T>, slopes<T>};
RL_KERNEL_TABLE(kKernels<float>)

}  // namespace
}  // namespace rushlight::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rushlight::cpu {
const GridKernels<float>& grid_kernels(float) { return *RL_DISPATCH(kernel_table)(); }
const GridKernels<double>& grid_kernels(double) { return HWY_STATIC_DISPATCH(kKernels)<double>; }
}  // namespace rushlight::cpu
#endif
