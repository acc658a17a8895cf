// The arithmetic of the pointwise vocabulary, on a vector of `Lane`. It is included once for float
// and once for double, each in a namespace of its own.

/// A vector that mixes with plain constants.
struct Floats {
  HWY_INLINE Floats(Vec<Lane> lanes) : v(lanes) {}
  HWY_INLINE Floats(double constant) : v(splat(static_cast<Lane>(constant))) {}
  Vec<Lane> v;
};

struct Flags {
  hn::Mask<Tag<Lane>> m;
};

HWY_INLINE Floats operator+(Floats a, Floats b) { return hn::Add(a.v, b.v); }
HWY_INLINE Floats operator-(Floats a, Floats b) { return hn::Sub(a.v, b.v); }
HWY_INLINE Floats operator*(Floats a, Floats b) { return hn::Mul(a.v, b.v); }
HWY_INLINE Floats operator/(Floats a, Floats b) { return hn::Div(a.v, b.v); }
HWY_INLINE Floats operator-(Floats a) { return hn::Neg(a.v); }
HWY_INLINE Flags operator==(Floats a, Floats b) { return {hn::Eq(a.v, b.v)}; }
HWY_INLINE Flags operator!=(Floats a, Floats b) { return {hn::Not(hn::Eq(a.v, b.v))}; }
HWY_INLINE Flags operator<(Floats a, Floats b) { return {hn::Lt(a.v, b.v)}; }
HWY_INLINE Flags operator<=(Floats a, Floats b) { return {hn::Le(a.v, b.v)}; }
HWY_INLINE Flags operator>(Floats a, Floats b) { return b < a; }
HWY_INLINE Flags operator>=(Floats a, Floats b) { return b <= a; }
HWY_INLINE Flags operator&&(Flags a, Flags b) { return {hn::And(a.m, b.m)}; }
HWY_INLINE Flags operator||(Flags a, Flags b) { return {hn::Or(a.m, b.m)}; }
HWY_INLINE Flags operator!=(Flags a, Flags b) { return {hn::Xor(a.m, b.m)}; }
HWY_INLINE Flags operator!(Flags a) { return {hn::Not(a.m)}; }

HWY_INLINE Floats select(Flags condition, Floats yes, Floats no) {
  return hn::IfThenElse(condition.m, yes.v, no.v);
}
HWY_INLINE Floats fma(Floats a, Floats b, Floats c) { return hn::MulAdd(a.v, b.v, c.v); }
HWY_INLINE Flags isnan(Floats x) { return {hn::IsNaN(x.v)}; }
HWY_INLINE Floats abs(Floats x) { return hn::Abs(x.v); }
HWY_INLINE Floats copysign(Floats x, Floats sign) { return hn::CopySign(x.v, sign.v); }
HWY_INLINE Floats sqrt(Floats x) { return hn::Sqrt(x.v); }
// Without SSE4, Highway's rounding loses the sign of a zero.
HWY_INLINE Floats floor(Floats x) { return copysign(hn::Floor(x.v), x); }
HWY_INLINE Floats ceil(Floats x) { return copysign(hn::Ceil(x.v), x); }
HWY_INLINE Floats trunc(Floats x) { return copysign(hn::Trunc(x.v), x); }
HWY_INLINE Floats rint(Floats x) { return copysign(hn::Round(x.v), x); }

/// `x`, raised to a bound that is not NaN. A NaN stays. x86 returns the second operand unless the
/// first wins the comparison, and Arm propagates NaN.
HWY_INLINE Floats at_least(Floats x, Floats bound) { return hn::Max(bound.v, x.v); }
HWY_INLINE Floats at_most(Floats x, Floats bound) { return hn::Min(bound.v, x.v); }

inline constexpr float kInfinity = __builtin_inff();
inline constexpr float kNan = __builtin_nanf("");
