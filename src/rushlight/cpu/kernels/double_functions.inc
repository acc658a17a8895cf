// The elementary functions of doubles-inl.h, for processors with a fused multiply-add.

HWY_INLINE Floats by_pairs(Floats /*x*/, Floats /*square*/, double constant) { return constant; }

template <class... Rest>
HWY_INLINE Floats by_pairs(Floats x, Floats square, double constant, double slope, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return fma(x, slope, constant);
  } else {
    return fma(by_pairs(x, square, rest...), square, fma(x, slope, constant));
  }
}

/// The coefficients start with the constant term. Taking them in pairs halves the chain of steps.
template <class... Coefficients>
HWY_INLINE Floats polynomial(Floats x, Coefficients... coefficients) {
  return by_pairs(x, x * x, coefficients...);
}

HWY_INLINE Vec<uint64_t> bits_of(Floats x) { return hn::BitCast(Tag<uint64_t>(), x.v); }
HWY_INLINE Floats from_bits(Vec<uint64_t> bits) { return hn::BitCast(Tag<double>(), bits); }

/// Adding this rounds a small number to an integer, and leaves that in the low bits.
constexpr double kRoundingShift = 0x1.8p52;
constexpr double kLn2High = 0x1.62e42fefa39efp-1, kLn2Low = 0x1.abc9e3b39803fp-56;
constexpr double kLog2E = 1.4426950408889634;

HWY_INLINE Floats nearest_to_product(Floats x, double factor) {
  return fma(x, factor, kRoundingShift) - kRoundingShift;
}

/// `mantissa` times 2 to the power of an integer, whose magnitude is at most 2000.
HWY_INLINE Floats scaled(Floats mantissa, Floats whole) {
#if HWY_TARGET == HWY_AVX3
  return Vec<double>{_mm512_scalef_pd(mantissa.v.raw, whole.v.raw)};
#else
  // Two factors, so that results near overflow and subnormal ones come out right.
  const auto power = [](Floats exponent) HWY_ATTR {
    return from_bits(hn::ShiftLeft<52>(bits_of(exponent + (kRoundingShift + 1023))));
  };
  const Floats half = nearest_to_product(whole, 0.5);
  return mantissa * power(half) * power(whole - half);
#endif
}

/// A number with more digits than a double has.
struct Extended {
  Floats high, low;
};

/// Exact, if `large` is zero or at least as large as `small`.
HWY_INLINE Extended exact_sum(Floats large, Floats small) {
  const Floats sum = large + small;
  return {sum, small - (sum - large)};
}

HWY_INLINE Extended product(Extended a, Floats high, Floats low) {
  const Floats rounded = a.high * high;
  return {rounded, fma(a.high, low, fma(a.low, high, fma(a.high, high, -rounded)))};
}

/// (exp(r) - 1 - r) / r^2, for |r| <= ln(2) / 2.
HWY_INLINE Floats exp_curvature(Floats r) {
  return polynomial(r, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320,
                    1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800);
}

/// exp(x) is (1 + excess) * 2^whole.
struct Exponential {
  HWY_INLINE explicit Exponential(Floats x) : whole(nearest_to_product(x, kLog2E)), excess(0) {
    const Floats r = fma(whole, -kLn2Low, fma(whole, -kLn2High, x));
    excess = fma(exp_curvature(r), r * r, r);
  }
  Floats whole, excess;
};

HWY_NOINLINE Floats expm1(Floats x) {
  // Halves, as the power of two alone may overflow.
  const Exponential power(hardtanh<Floats>(x, -40, 710));
  const Floats half = scaled(0.5, power.whole);
  return copysign(2 * fma(power.excess, half, half - 0.5), x);
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats grown = expm1(2 * at_most(abs(x), 20));
  return copysign(grown / (grown + 2), x);
}

/// Within a third of a unit before its last rounding, so that a power that a double holds is exact.
HWY_INLINE Floats exp(Extended x) {
  const Floats bounded = hardtanh<Floats>(x.high, -746, 710);
  const Floats whole = nearest_to_product(bounded, kLog2E), r = fma(whole, -kLn2High, bounded);
  const Floats rest = fma(whole, -kLn2Low, select(bounded == x.high, x.low, 0));
  const Extended line = exact_sum(1, r);
  const Floats curve = fma(exp_curvature(r), r * r, line.low);
  return scaled(line.high + fma(rest, line.high + curve, curve), whole);
}

HWY_NOINLINE Floats exp(Floats x) { return exp(Extended{x, 0}); }
HWY_NOINLINE Floats exp2(Floats x) { return exp(product({x, 0}, kLn2High, kLn2Low)); }

/// A positive finite number as `mantissa * 2^exponent`.
struct Split {
  Floats mantissa, exponent;
};

/// The mantissa is from `least`, which is at most 1, up to twice that.
HWY_INLINE Split split(Floats x, double least) {
  const Flags is_tiny = x < 0x1p-1022;
  const auto bits =
      hn::Add(bits_of(select(is_tiny, x * 0x1p54, x)), hn::Sub(bits_of(1), bits_of(least)));
  const auto fraction = hn::And(bits, splat((uint64_t{1} << 52) - 1));
  const Floats biased = from_bits(hn::Or(hn::ShiftRight<52>(bits), bits_of(0x1p52)));
  return {from_bits(hn::Add(fraction, bits_of(least))),
          biased - select(is_tiny, 0x1p52 + 1023 + 54, 0x1p52 + 1023)};
}

HWY_INLINE Floats logb(Floats x) { return split(x, 1).exponent; }

/// Any logarithm of `x`, from its value for positive finite numbers.
HWY_INLINE Floats completed_log(Floats x, Floats value) {
  return select(x > 0 && x < kInfinity, value, select(x == 0, -kInfinity, select(x < 0, kNan, x)));
}

// With s = (m - 1) / (m + 1), log(m) is 2 s + 2/3 s^3 + 2/5 s^5 + ...

HWY_NOINLINE Floats log(Floats x) {
  const auto [mantissa, exponent] = split(x, 0.7071067811865476);
  const Floats f = mantissa - 1, s = f / (mantissa + 1), z = s * s;
  const Floats series = polynomial(z, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15,
                                   2. / 17, 2. / 19, 2. / 21);
  // 2 s is f - s f, and f is exact.
  const Floats correction = fma(s, fma(z, series, -f), exponent * kLn2Low);
  return completed_log(x, fma(exponent, kLn2High, f + correction));
}

HWY_INLINE Floats log1p(Floats x) {
  // The second term restores what 1 + x rounds away.
  const Floats sum = x + 1;
  return select(sum == 1 || x == kInfinity, x,
                log(sum) + select(sum == 0, 0, (x - (sum - 1)) / sum));
}

/// To 63 bits, for a positive finite number.
HWY_INLINE Extended extended_log(Floats x) {
  const auto [mantissa, exponent] = split(x, 0.7071067811865476);
  const Extended divisor = exact_sum(1, mantissa);
  const Floats f = mantissa - 1, inverse = 1 / divisor.high, s = f * inverse, z = s * s;
  const Floats s_low = fma(-s, divisor.low, fma(-s, divisor.high, f)) * inverse;
  const Extended cube = product({z, fma(s, s, -z)}, s, 0);
  const Extended cubic = product(cube, 2. / 3, 3.700743415417188e-17);
  const Floats series = polynomial(z, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15, 2. / 17,
                                   2. / 19, 2. / 21, 2. / 23, 2. / 25);
  const Extended head = exact_sum(2 * s, cubic.high);
  const Extended whole = product({exponent, 0}, kLn2High, kLn2Low);
  const Extended sum = exact_sum(whole.high, head.high);
  const Floats small = fma(s_low, polynomial(z, 2, 2, 2), cubic.low + head.low);
  return exact_sum(sum.high, fma(cube.high * z, series, small + (whole.low + sum.low)));
}

/// The logarithm to a base, exact at its powers. `high + low` is that of e.
HWY_NOINLINE Floats logarithm(Floats x, double high, double low) {
  const Extended value = product(extended_log(x), high, low);
  return completed_log(x, value.high + value.low);
}
HWY_INLINE Floats log2(Floats x) { return logarithm(x, kLog2E, 2.0355273740931033e-17); }
HWY_INLINE Floats log10(Floats x) {
  return logarithm(x, 0.4342944819032518, 1.098319650216765e-17);
}

HWY_NOINLINE Floats pow(Floats x, Floats y) {
  return power_from_size(exp(product(extended_log(abs(x)), y, 0)), x, y);
}

/// Beyond it, three parts of pi / 2 may not be enough.
constexpr double kLargestAngle = 0x1p30;

/// The sine of an angle that is not negative, plus so many quarter turns.
HWY_NOINLINE Floats turned_sine(Floats angle, uint64_t quarters) {
  const Floats shifted = fma(angle, 0.6366197723675814, kRoundingShift),
               turns = shifted - kRoundingShift;
  const Floats r = fma(turns, 0x1.f1976b7ed8fbcp-110,
                       fma(turns, -0x1.1a62633145c07p-54, fma(turns, -0x1.921fb54442d18p0, angle)));
  const Floats z = r * r;
  const Floats sine = fma(polynomial(z, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800,
                                     1. / 6227020800, -1. / 1307674368000, 1. / 355687428096000),
                          z * r, r);
  const Floats cosine = fma(polynomial(z, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800,
                                       1. / 479001600, -1. / 87178291200, 1. / 20922789888000),
                            z, 1);
  const auto quadrant = hn::Add(bits_of(shifted), splat(quarters));
  const Flags is_odd{hn::RebindMask(Tag<double>(), hn::TestBit(quadrant, splat(uint64_t{1})))};
  return select(is_odd, cosine, sine) * copysign(1, from_bits(hn::ShiftLeft<62>(quadrant)));
}

HWY_INLINE Floats sin(Floats x) {
  return patched(abs(x) < kLargestAngle, turned_sine(abs(x), 0) * copysign(1, x), x, x,
                 [](double a, double) { return __builtin_sin(a); });
}
HWY_INLINE Floats cos(Floats x) {
  return patched(abs(x) < kLargestAngle, turned_sine(abs(x), 1), x, x,
                 [](double a, double) { return __builtin_cos(a); });
}

HWY_NOINLINE Floats atan2(Floats y, Floats x) {
  // Above tan(pi / 8), the angle is measured from the diagonal.
  const Floats slope = slope_in_octant(y, x);
  const Flags is_steep = slope > 0.41421356237309503;
  const Floats t = select(is_steep, (slope - 1) / (slope + 1), slope), z = t * t;
  const Floats series = polynomial(
      z, -0.3333333333333333, 0.19999999999995516, -0.14285714284665682, 0.11111111015187018,
      -0.0909090457530649, 0.07692183125376892, -0.06664510525508936, 0.05858140904866328,
      -0.050854078345894844, 0.03923044778479309, -0.019175404711104935);
  return angle_from_octant(fma(series, z * t, t) + select(is_steep, 0.7853981633974483, 0), y, x);
}

HWY_NOINLINE Floats erfc(Floats x) {
  // The fit is to (1 + 2 x) exp(x^2) erfc(x) - 1. The rounding error of the square is restored.
  const Floats size = at_most(abs(x), 27.3), square = size * size;
  const Floats fit = polynomial(
      (size - 4) / (size + 4), 0.2329951186255525, -0.13962111684056286, 0.015379652102621091,
      0.0680970542547336, -0.10103906603637362, 0.09373283499690535, -0.0663303658110103,
      0.03716751556105671, -0.016197734065502876, 0.005031969765051122, -0.0007577732963739462,
      -0.00019925553476007838, 0.0001506220523230599, -2.4403160497192634e-05,
      -1.1224293594679385e-05, 5.718067004785881e-06, 3.006053020270926e-07, -8.356886054802244e-07,
      6.326381936013845e-08, 1.1597564919712835e-07, -7.796210935750394e-09,
      -1.3952812123042382e-08, -1.907388627007971e-09);
  const Floats factor = (1 + fma(fma(-size, size, square), 1 + fit, fit)) / fma(size, 2, 1);
  const Exponential power(-square);
  const Floats tail = scaled(fma(factor, power.excess, factor), power.whole);
  return select(x == 0, 1, select(x < 0, 2 - tail, tail));
}

HWY_NOINLINE Floats erf(Floats x) {
  const Floats fit =
      polynomial(x * x, 0.12837916709551256, -0.37612638903183543, 0.11283791670945006,
                 -0.02686617064323777, 0.0052239776071164225, -0.0008548325975389692,
                 0.00012055294904839707, -1.492473690741966e-05, 1.6447424703317362e-06,
                 -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10);
  return select(abs(x) < 1, fma(x, fit, x), copysign(1 - erfc(abs(x)), x));
}
