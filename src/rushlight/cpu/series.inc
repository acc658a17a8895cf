// Special functions that take a varying number of steps, and so have no vector form. They use
// nothing but C's mathematical functions, so that a GPU can compile them too. The includer defines
// RL_SERIES_FUNCTION as their linkage.

/// The derivative of digamma of an order from 1 up, by the Euler-Maclaurin formula.
RL_SERIES_FUNCTION double polygamma(double x, double order) {
  const int n = static_cast<int>(fmin(order, 200.0));
  const auto inverse_power = [n](double base) {
    const double inverse = 1 / base;
    double power = inverse;
    for (int k = 0; k < n; ++k) power *= inverse;
    return power;
  };
  const auto sum_from = [&](double first) {
    double total = 0;
    for (; first < 12 + n; ++first) total += inverse_power(first);
    const double bernoulli[] = {1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730};
    const double inverse_square = 1 / (first * first);
    double tail = first / n + 0.5, factor = (n + 1) / (2 * first);
    for (int k = 1; k <= 6; ++k) {
      tail += bernoulli[k - 1] * factor;
      factor *= inverse_square * (n + 2 * k) * (n + 2 * k + 1) / ((2 * k + 1) * (2 * k + 2));
    }
    return first > 1e300 ? 0 : total + tail * inverse_power(first);
  };
  double scale = -1;
  for (int k = 1; k <= n; ++k) scale *= -k;
  if (!(x < 0)) return scale * sum_from(fabs(x));
  // The terms below zero, mirrored, are the difference of two sums.
  const double rest = x - floor(x), mirrored = sum_from(1 - rest) - sum_from(1 - x);
  return scale * (sum_from(rest) + (n % 2 == 1 ? mirrored : -mirrored));
}

/// The regularised incomplete gamma function: the upper one, or else the lower. Its sums stop at
/// terms that are `tolerance` of the total.
RL_SERIES_FUNCTION double incomplete_gamma(double a, double x, bool upper, double tolerance) {
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || a > 1e308))) return kNan;
  if (x == 0 || a > 1e308) return upper ? 1 : 0;
  if (a == 0 || x > 1e308) return upper ? 0 : 1;
  if (a > 1e7) {  // By now Wilson and Hilferty's normal approximation is the more accurate.
    const double z = (cbrt(x / a) - 1 + 1 / (9 * a)) * sqrt(4.5 * a);
    return 0.5 * erfc(upper ? z : -z);
  }
  const double front = exp(a * log(x) - x - log_gamma(a));
  if (x < a + 1) {
    double term = 1 / a, total = term;
    for (double k = 1; term > tolerance * total; ++k) total += term *= x / (a + k);
    return upper ? 1 - front * total : front * total;
  }
  // Legendre's continued fraction, as the sum of the differences of its convergents.
  double ratio = 1 / (x + 1 - a), change = ratio, total = change;
  for (double k = 1; fabs(change) > tolerance * total; ++k) {
    const double numerator = k * (a - k) * ratio;
    ratio = 1 / (x + 2 * k + 1 - a + numerator);
    total += change *= -numerator * ratio;
  }
  return upper ? front * total : 1 - front * total;
}

RL_SERIES_FUNCTION double lower_gamma(double a, double x) {
  return incomplete_gamma(a, x, false, 1e-17);
}
RL_SERIES_FUNCTION double upper_gamma(double a, double x) {
  return incomplete_gamma(a, x, true, 1e-17);
}

/// A draw from the Poisson distribution. `unit` is uniform in [0, 1), and has 53 random bits.
RL_SERIES_FUNCTION double poisson_count(double rate, double unit) {
  if (rate < 10) {
    // By inversion. Rounding could leave a remainder for ever; the chance of 60 is below 1e-26.
    double count = 0;
    for (double term = exp(-rate); unit >= term && count < 60; term *= rate / ++count) unit -= term;
    return count;
  }
  auto state = static_cast<uint64_t>(unit * 0x1p53);
  const auto draw = [&state] {  // SplitMix64
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return static_cast<double>((bits ^ bits >> 31) >> 11) * 0x1p-53;
  };
  // Hoermann, "The transformed rejection method for generating Poisson random variables" (1993).
  const double b = 0.931 + 2.53 * sqrt(rate), a = 0.02483 * b - 0.059;
  while (rate <= 1e12) {
    const double u = draw() - 0.5, v = draw(), margin = 0.5 - fabs(u);
    const double count = floor((2 * a / margin + b) * u + rate + 0.43);
    if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return count;
    const double height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
    if (count >= 0 && log(height) <= count * log(rate) - rate - log_gamma(count + 1)) return count;
  }
  return kNan;
}
