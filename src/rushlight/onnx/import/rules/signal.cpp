// Fourier transforms, as products with their matrix, and window functions.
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

/// Along the last axis but one. The last holds the real part, and perhaps the imaginary one.
Symbol transform(Symbol x, Int length, bool is_inverse, bool is_one_sided) {
  const Int half = floor_divide(length, 2) + 1,
            given = least(size(x, -2), is_inverse && is_one_sided ? half : length),
            wanted = !is_inverse && is_one_sided ? half : length;
  const Symbol rows = unsqueeze(arange(0, given), 1),
               angles = angles_of(map("remainder", {rows * arange(0, wanted), length}), length),
               cosines = map("cos", {angles}), sines = map("sin", {angles}) * (is_inverse ? 1 : -1);
  // Its axes: input, input's part, output, output's part.
  Symbol matrix = stack({stack({cosines, sines}, 2), stack({map("neg", {sines}), cosines}, 2)}, 1);
  if (is_inverse) matrix = matrix / length;
  if (is_inverse && is_one_sided) {
    // Each frequency but the first and the middle one stands for its mirror image too.
    const Symbol has_twin = compare("ne", {map("remainder", {rows * 2, length}), 0});
    matrix = slice(matrix, 3, 0, 1) * along(cast(has_twin, DType::Float64) + 1, 0, 4);
  }
  const Int parts = size(x, -1);
  matrix = reshape(cast(slice(matrix, 1, 0, parts), x.dtype()), {given * parts, -1});
  const Symbol flat = call("flatten", {slice(x, -2, 0, given), -2}, x.blurred(-1));
  return call("unflatten", {multiply_matrices(flat, matrix), -1, Ints{wanted, -1}}, x.blurred());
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
