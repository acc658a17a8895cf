// Functions that are built from the pointwise vocabulary, and included as formulas.inc is. They are
// kept out of line, because a loop holds its expression twice: for whole vectors and for the rest.

#define RL_COMPOUND  \
  template <class T> \
  __attribute__((noinline)) T

constexpr double kPi = 3.141592653589793, kLn2 = 0.6931471805599453;

RL_COMPOUND hyperbolic_sine(T x) {
  // Half the argument, so that nothing overflows before the result does.
  const T less_one = expm1(0.5 * abs(x)), root = less_one + 1, inverse = 1 / root;
  const T value = 0.5 * fma(less_one, inverse, less_one) * (root + inverse);
  return copysign(select(root == kInfinity, root, value), x);
}

RL_COMPOUND hyperbolic_cosine(T x) {
  const T root = exp(0.5 * abs(x));
  return fma(0.5 * root, root, 0.5 / (root * root));
}

/// log(1 + excess), where 1 + excess tends to twice `x` and may have overflowed.
RL_COMPOUND log_of_about_double(T x, T excess) {
  return log1p(select(x > 1e17, x, excess)) + select(x > 1e17, T(kLn2), T(0));
}

RL_COMPOUND area_sine(T x) {
  return copysign(log_of_about_double(abs(x), abs(x) + x * x / (1 + sqrt(fma(x, x, T(1))))), x);
}

RL_COMPOUND area_cosine(T x) {
  return select(x < 1, T(kNan), log_of_about_double(x, x - 1 + sqrt((x - 1) * (x + 1))));
}

/// log(exp(a) + exp(b)), with all three in units of `unit` nats.
RL_COMPOUND log_add_exp(T a, T b, T unit) {
  const T gap = select(a == b, T(0), abs(a - b));
  return maximum(a, b) + log1p(exp(-gap * unit)) / unit;
}

RL_COMPOUND times_power_of_two(T x, T exponent) {
  // In two steps, as the power alone may be out of range.
  const T first = trunc(0.5 * at_most(at_least(exponent, T(-4000)), T(4000)));
  return x * exp2(first) * exp2(exponent - first);
}

RL_COMPOUND inverse_erf(T y) {
  // Winitzki's approximation has three digits, and each step of Halley's method triples them.
  const T size = abs(y), logarithm = -log1p(-size) - log1p(size);
  const T shift = 2 / (kPi * 0.147) - 0.5 * logarithm, ratio = logarithm / 0.147;
  T x = sqrt(ratio / (sqrt(fma(shift, shift, ratio)) + shift));
  for (int step = 0; step < (kIsFloat64<T> ? 3 : 1); ++step) {
    const T residual = select(size < 0.5, erf(x) - size, (1 - size) - erfc(x));
    const T newton = residual * 0.886226925452758 * exp(x * x);
    x = x - newton / fma(x, newton, T(1));
  }
  return copysign(select(size == 1, T(kInfinity), x), y);
}

RL_COMPOUND digamma(T x) {
  // The recurrence moves the argument to where the asymptotic series is accurate.
  T far = select(x < 0, 1 - x, x), total = 0;
  for (int step = 0; step < (kIsFloat64<T> ? 14 : 4); ++step, far = far + 1)
    total = total - 1 / far;
  const T inverse = 1 / far, z = inverse * inverse;
  const T series = 1. / 12 - z * (1. / 120 - z * (1. / 252 - z * (1. / 240 - z * (1. / 132))));
  total = total + (log(far) - 0.5 * inverse - z * series);
  const T angle = kPi * (x - rint(x));
  return select(x < 0, select(angle == 0, T(kNan), total - kPi * cos(angle) / sin(angle)), total);
}

RL_COMPOUND trigamma(T x) {
  T far = select(x < 0, 1 - x, x), total = 0;
  for (int step = 0; step < (kIsFloat64<T> ? 20 : 4); ++step, far = far + 1)
    total = total + 1 / (far * far);
  const T inverse = 1 / far, z = inverse * inverse;
  const T series = 1. / 6 - z * (1. / 30 - z * (1. / 42 - z * (1. / 30 - z * (5. / 66))));
  total = total + inverse * (1 + 0.5 * inverse + z * series);
  const T sine = sin(kPi * (x - rint(x)));
  return select(x < 0, kPi * kPi / (sine * sine) - total, total);
}

/// The modified Bessel function of the first kind. The order is an integer.
RL_COMPOUND bessel_i(T x, T order) {
  // Beyond these bounds the result has overflowed, or vanished.
  const T half = 0.5 * hardtanh(x, T(-720), T(720)), n = hardtanh(abs(order), T(0), T(4096));
  T term = 1;
  for (T k = 1; !all_of(k > n); k = k + 1) term = select(k > n, term, term * half / k);
  T total = term;
  // A lane that is done gets terms that are too small to change it.
  const T precision = kIsFloat64<T> ? 1e-17 : 1e-8;
  for (T k = 1; !all_of(!(abs(term) > precision * abs(total))); k = k + 1) {
    term = term * (half * half / (k * (k + n)));
    total = total + term;
  }
  return total;
}

RL_COMPOUND greatest_common_divisor(T a, T b) {
  while (b != 0) {
    const T rest = b == T(-1) ? 0 : a % b;
    a = b;
    b = rest;
  }
  return abs(a);
}

#undef RL_COMPOUND
