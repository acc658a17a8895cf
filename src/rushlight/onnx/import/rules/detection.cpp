// The operators that object detectors end in.
#include "rushlight/onnx/import/call.h"
#include "rushlight/onnx/import/control.h"

namespace rushlight::onnx::importing {
namespace {

/// Rows of (lowest corner, highest corner).
Symbol corners_of(Symbol boxes, bool has_centres) {
  const Symbol first = slice(boxes, 2, 0, 2), second = slice(boxes, 2, 2);
  if (has_centres) return concatenate({first - second / 2, first + second / 2}, 2);
  return concatenate({map("minimum", {first, second}), map("maximum", {first, second})}, 2);
}

/// The first `most` of the boxes in this order that no earlier, kept one overlaps too much.
Symbol survivors(const Call& node, Symbol boxes, Symbol order, Int most) {
  const Symbol ordered = index_select(boxes, 0, order);
  const Arg threshold = node.optional(3) ? builtin("number.float", {to_number(node[3])}) : Arg(0.0);
  const Symbol survives =
      call("_surviving_boxes", {ordered, nullptr, threshold}, of_rank(DType::Bool, 1));
  return slice(call("masked_select", {order, survives}), 0, 0, most);
}

/// The boxes that are kept for one image and class, best first.
Symbol suppress(const Call& node, Symbol boxes, Symbol scores) {
  const Symbol candidates =
      node.optional(4) ? flatten(call("argwhere", {compare("gt", {scores, to_number(node[4])})},
                                      of_rank(DType::Int64, 2)))
                       : arange(0, size(scores, 0));
  const Symbol order = index_select(
      candidates, 0, call("argsort", {index_select(scores, 0, candidates), 0, true}, *candidates));
  // The time grows with the square of the boxes, and the best few usually give enough.
  const Int count = size(order, 0),
            most = least(greatest(node.optional(2) ? to_int(node[2]) : 0, 0), count),
            few = most * 4;
  const Symbol first = survivors(node, boxes, slice(order, 0, 0, few), most);
  return branch(
      is_true(is_negative(few - count) * (most - size(first, 0))),
      [&] { return Symbols{survivors(node, boxes, order, most)}; },
      [&] { return Symbols{first}; })[0];
}

Symbol non_max_suppression(Call& node) {
  const Symbol boxes = corners_of(node[0], node.flag("center_point_box")), scores = node[1];
  const Int classes = size(scores, 1);
  const auto add_class = [&](Int number, const Symbols& carried) {
    const Int image = floor_divide(number, classes), kind = number - image * classes;
    const Symbol kept = suppress(node, select(boxes, 0, image),
                                 select(select(scores, 0, image), 0, kind)),
                 zeros = call("zeros_like", {kept}),
                 rows = call("stack", {Symbols{zeros + image, zeros + kind, kept}, 1},
                             kept.blurred(1));
    return Trip{{concatenate({carried[0], rows}, 0)}};
  };
  return loop(size(scores, 0) * classes, nullptr, {full({0, 3}, 0, DType::Int64)}, 0, add_class)[0];
}

/// Where a region is sampled along one axis of the image.
struct Samples {
  Samples(const Call& node, Symbol region, int64_t axis, const char* attribute) {
    const bool is_centred =
        node.find("coordinate_transformation_mode")
            ? node.choice("coordinate_transformation_mode", "half_pixel output_half_pixel") == 0
            : node.opset >= 16;
    const Int bins = node.integer(attribute, 1), length = size(node[0], axis);
    const Symbol start = select(region, 0, 3 - axis);
    Symbol extent = select(region, 0, 5 - axis) - start;
    if (!is_centred) extent = map("clamp_min", {extent, 1});
    const int64_t given = node.integer("sampling_ratio", 0);
    const Int wanted = given > 0 ? given : to_int(map("ceil", {extent / bins}));
    per_bin = greatest(wanted, 1);
    const Symbol places =
        (arange(0, bins * per_bin, 1, region.dtype()) + 0.5) * extent / (bins * per_bin) + start -
        (is_centred ? 0.5 : 0.0);
    weights = cast(compare("eq", {places, map("clamp", {places, -1, length})}), region.dtype()) *
              (1 - is_negative(wanted - 1));
    grid = places * 2 / greatest(length - 1, 1) - 1;
  }

  Int per_bin;
  Symbol weights, grid;
};

Symbol roi_align(Call& node) {
  node.choice("mode", "avg");
  const Symbol x = node[0], regions = node[1] * node.real("spatial_scale", 1);
  const auto pool = [&](Int number, const Symbols&) {
    const Symbol region = select(regions, 0, number),
                 image = unsqueeze(select(x, 0, to_int(select(node[2], 0, number))), 0);
    const Samples rows(node, region, 2, "output_height"), columns(node, region, 3, "output_width");
    const Symbol weights = unsqueeze(rows.weights, 1) * columns.weights;
    const Symbols places{call("expand_as", {columns.grid, weights}),
                         call("expand_as", {unsqueeze(rows.grid, 1), weights})};
    const Symbol grid = unsqueeze(call("stack", {places, 2}, of_rank(x.dtype(), 3)), 0);
    constexpr int kBilinear = 0, kBorder = 1;
    const Symbol values = call("grid_sampler", {image, grid, kBilinear, kBorder, true}) * weights;
    return Trip{{select(call("avg_pool2d", {values, Ints{rows.per_bin, columns.per_bin}}), 0, 0)}};
  };
  const Int count = size(regions, 0);
  return reshape(
      loop(count, nullptr, {}, 1, pool)[0],
      {count, size(x, 1), node.integer("output_height", 1), node.integer("output_width", 1)});
}

constexpr Rule kRules[] = {
    {"NonMaxSuppression", 5, "center_point_box", non_max_suppression},
    {"RoiAlign", 3,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     roi_align},
};

}  // namespace

Rules detection_rules() { return kRules; }

}  // namespace rushlight::onnx::importing
