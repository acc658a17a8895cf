// What the longer functions of the vocabulary have in common for float and for double. It is
// included as lanes.inc is.

template <class T>
constexpr bool kIsFloat64 = sizeof(Lane) == sizeof(double);

/// For functions that have no vector form.
HWY_NOINLINE Floats lane_by_lane(Floats a, Floats b, double (*function)(double, double)) {
  HWY_ALIGN Lane first[kLanes<Lane>], second[kLanes<Lane>];
  store(a.v, first);
  store(b.v, second);
  for (int64_t i = 0; i < kLanes<Lane>; ++i)
    first[i] = static_cast<Lane>(function(first[i], second[i]));
  return load(first);
}

HWY_INLINE bool all_of(Flags flags) { return hn::AllTrue(Tag<Lane>(), flags.m); }

/// As a vector's worth of bools.
HWY_INLINE void store_bytes(Flags flags, uint8_t* target) {
  const hn::RebindToUnsigned<Tag<Lane>> words;
  const hn::Rebind<uint8_t, Tag<Lane>> bytes;
  const auto ones = hn::IfThenElseZero(hn::RebindMask(words, flags.m), hn::Set(words, 1));
  hn::StoreU(hn::TruncateTo(bytes, ones), bytes, target);
}

/// `fast` where it is accurate. A lane's result does not depend on its neighbours.
HWY_INLINE Floats patched(Flags accurate, Floats fast, Floats a, Floats b,
                          double (*exact)(double, double)) {
  return all_of(accurate) ? fast : select(accurate, fast, lane_by_lane(a, b, exact));
}

HWY_INLINE Flags sign_bit(Floats x) { return copysign(1, x) < 0; }

HWY_NOINLINE Floats fmod(Floats x, Floats y) {
  // One fused step is exact while the quotient is a small integer. That may have been rounded up.
  const Floats quotient = floor(abs(x) / abs(y)), rest = fma(-quotient, abs(y), abs(x));
  constexpr double kSmall = !HWY_NATIVE_FMA ? 2 : kIsFloat64<Floats> ? 0x1p51 : 0x1p22;
  const Flags accurate = quotient < kSmall && abs(y) < kInfinity;
  return patched(accurate, copysign(select(rest < 0, rest + abs(y), rest), x), x, y,
                 [](double a, double b) { return __builtin_fmod(a, b); });
}

HWY_INLINE Floats nextafter(Floats x, Floats towards) {
  const hn::RebindToSigned<Tag<Lane>> ints;
  const Flags shrinks = (towards > x) != (x > 0);
  const auto step =
      hn::Or(hn::VecFromMask(ints, hn::RebindMask(ints, shrinks.m)), hn::Set(ints, 1));
  const Floats moved = hn::BitCast(Tag<Lane>(), hn::Add(hn::BitCast(ints, x.v), step));
  const Floats least = copysign(kIsFloat64<Floats> ? 0x1p-1074 : 0x1p-149, towards);
  return select(towards > x || towards < x, select(x == 0, least, moved),
                select(x == towards, towards, kNan));
}

/// The tangent, from 0 to 1, of the angle between a point and the nearest axis.
HWY_INLINE Floats slope_in_octant(Floats y, Floats x) {
  const Floats low = minimum(abs(x), abs(y)), high = maximum(abs(x), abs(y));
  return select(high == 0, 0, select(low == high, 1, low / high));
}

/// `atan2(y, x)`, from that angle.
HWY_INLINE Floats angle_from_octant(Floats angle, Floats y, Floats x) {
  angle = select(abs(y) > abs(x), 1.5707963267948966 - angle, angle);
  return copysign(select(sign_bit(x), 3.141592653589793 - angle, angle), y);
}

/// `pow(x, y)`, from `pow(abs(x), y)` for finite numbers and an `x` that is not zero.
HWY_INLINE Floats power_from_size(Floats size, Floats x, Floats y) {
  if (all_of(x > 0 && x < kInfinity && abs(y) < kInfinity)) return size;

  const Flags is_extreme = x == 0 || abs(x) == kInfinity || abs(y) == kInfinity;
  size = select(is_extreme, select((abs(x) < 1) != (y < 0), 0, kInfinity), size);
  size = select(abs(x) == 1, 1, size);
  const Flags is_integer = rint(y) == y;
  size = select(is_integer && rint(0.5 * y) != 0.5 * y, copysign(size, x), size);
  size = select(isnan(x) || isnan(y) || (x < 0 && !is_integer && !is_extreme), kNan, size);
  return select(x == 1 || y == 0, 1, size);
}

HWY_INLINE Floats polygamma(Floats x, Floats n) { return lane_by_lane(x, n, scalar::polygamma); }
HWY_INLINE Floats lower_gamma(Floats a, Floats x) {
  return lane_by_lane(a, x, kIsFloat64<Floats> ? scalar::lower_gamma : scalar::short_lower_gamma);
}
HWY_INLINE Floats poisson_count(Floats rate, Floats unit) {
  return lane_by_lane(rate, unit, scalar::poisson_count);
}
HWY_INLINE Floats upper_gamma(Floats a, Floats x) {
  return lane_by_lane(a, x, kIsFloat64<Floats> ? scalar::upper_gamma : scalar::short_upper_gamma);
}
