// Fourier transforms, as products with matrices, and window functions.
#include <numbers>

#include "rushlight/onnx/import/call.h"

namespace rushlight::onnx::importing {
namespace {

Symbol angles_of(Symbol steps, Int period) {
  return cast(steps, DType::Float64) * (2 * std::numbers::pi) / period;
}

Symbol stack(const Symbols& parts, int64_t axis) {
  return call("stack", {parts, axis}, parts[0].blurred(1));
}

/// 1 where twice `steps` is no multiple of the period, and 0 where the angle is 0 or a half turn.
Symbol is_oblique(Symbol steps, Int period, DType dtype) {
  return cast(compare("ne", {map("remainder", {steps * 2, period}), 0}), dtype);
}

/// Transforms along the last axis but one. The last holds the real part, and perhaps the imaginary.
struct Fourier {
  /// The turns by row times column over `period`. The axes: row, its part, column, its part.
  Symbol rotations(Int rows, Int columns, Int period) const {
    const Symbol steps =
        map("remainder", {unsqueeze(arange(0, rows), 1) * arange(0, columns), period});
    const Symbol angles = angles_of(steps, period), cosines = cast(map("cos", {angles}), dtype),
                 sines =
                     cast(map("sin", {angles * sign}), dtype) * is_oblique(steps, period, dtype);
    return stack({stack({cosines, sines}, 2), stack({map("neg", {sines}), cosines}, 2)}, 1);
  }

  Symbol at_once(Symbol x, Int length, Int wanted) const {
    const Int given = size(x, -2), parts = size(x, -1);
    const Symbol matrix =
        reshape(slice(rotations(given, wanted, length), 1, 0, parts), {given * parts, -1});
    const Symbol flat = call("flatten", {x, -2}, x.blurred(-1));
    return call("unflatten", {multiply_matrices(flat, matrix), -1, Ints{wanted, 2}}, x.blurred());
  }

  /// One step of Cooley and Tukey's, with the factors that are nearest the length's root.
  Symbol in_two_steps(Symbol x, Int length) const {
    const Symbol whole = integers({length}, 0),
                 tried = arange(1, to_int(map("sqrt", {cast(whole, DType::Float64)})) + 1),
                 divisors = where(compare("eq", {map("remainder", {whole, tried}), 0}), tried, 1);
    const Int first = to_int(reduce("amax", divisors, {}, false)),
              second = floor_divide(length, first);
    x = pad(x, {0, 0}, {length - size(x, -2), 0});
    x = call("unflatten", {x, -2, Ints{first, second}}, x.blurred(1));
    x = at_once(transpose(x, -3, -2), first, first);
    const Symbol turns = rotations(second, first, length);
    x = slice(x, -1, 0, 1) * select(turns, 1, 0) + slice(x, -1, 1) * select(turns, 1, 1);
    x = at_once(transpose(x, -3, -2), second, second);
    return call("flatten", {transpose(x, -3, -2), -3, -2}, x.blurred(-1));
  }

  DType dtype;
  int sign;
};

Symbol transform(Symbol x, Int length, bool is_inverse, bool is_one_sided) {
  constexpr int64_t kMostAtOnce = 1024;
  const bool gives_reals = is_inverse && is_one_sided;
  const Int half = floor_divide(length, 2) + 1,
            wanted = is_one_sided && !is_inverse ? half : length;
  const Fourier fourier{x.dtype(), is_inverse ? 1 : -1};
  x = slice(x, -2, 0, gives_reals ? half : length);
  // Each frequency but the first and the middle one stands for its mirror image too.
  if (gives_reals)
    x = x * (is_oblique(unsqueeze(arange(0, size(x, -2)), 1), length, x.dtype()) + 1);
  x = length.is_constant() && length.value <= kMostAtOnce
          ? fourier.at_once(x, length, wanted)
          : slice(fourier.in_two_steps(x, length), -2, 0, wanted);
  return is_inverse ? slice(x, -1, 0, gives_reals ? 1 : 2) / length : x;
}

Symbol dft(Call& node) {
  const Int axis =
      node.optional(2) ? to_int(node[2]) : node.integer("axis", node.opset < 20 ? 1 : -2);
  const Symbol x = call("transpose", {node[0], axis, -2});
  const bool is_inverse = node.flag("inverse"), is_one_sided = node.flag("onesided");
  const Int length = node.optional(1)             ? to_int(node[1])
                     : is_inverse && is_one_sided ? (size(x, -2) - 1) * 2
                                                  : size(x, -2);
  return call("transpose", {transform(x, length, is_inverse, is_one_sided), axis, -2});
}

Symbol stft(Call& node) {
  const Symbol signal = node[0].rank() == 2 ? unsqueeze(node[0], 2) : node[0],
               window = node.optional(2);
  const Int length = node.optional(3) ? to_int(node[3])
                     : window         ? size(window, 0)
                                      : size(signal, 1);
  Symbol frames = call("unfold", {signal, 1, length, to_int(node[1])}, signal.blurred(1));
  if (window) {
    window->is_statistic = true;
    frames = frames * window;
  }
  return transform(transpose(frames, 2, 3), length, false, node.flag("onesided", true));
}

/// The sum of cosines with these factors for the frequencies 0, 1 and 2.
Symbol cosine_window(const Call& node, double level, double first, double second = 0) {
  const Int length = to_int(node[0]);
  const Symbol angles =
      angles_of(arange(0, length), node.flag("periodic", true) ? length : length - 1);
  return cast(map("cos", {angles}) * first + map("cos", {angles * 2}) * second + level,
              node.dtype("output_datatype", DType::Float32));
}

Symbol hamming_window(Call& node) {
  const double level = node.opset < 29 ? 25.0 / 46 : 0.54;
  return cosine_window(node, node.real("alpha", level), -node.real("beta", 1 - level));
}

constexpr Rule kRules[] = {
    {"BlackmanWindow", 1, "output_datatype periodic",
     [](Call& node) { return cosine_window(node, 0.42, -0.5, 0.08); }},
    {"DFT", 3, "axis inverse onesided", dft},
    {"HammingWindow", 1, "alpha beta output_datatype periodic", hamming_window},
    {"HannWindow", 1, "output_datatype periodic",
     [](Call& node) { return cosine_window(node, 0.5, -0.5); }},
    {"STFT", 4, "onesided", stft},
};

}  // namespace

Rules signal_rules() { return kRules; }

}  // namespace rushlight::onnx::importing
