#include "rushlight/onnx/import/call.h"
#include "rushlight/onnx/import/control.h"

namespace rushlight::onnx::importing {
namespace {

Symbol literal(Call& node) {
  RL_CHECK(node.attributes.size() == 1, "it must have one attribute");
  const auto& [name, attribute] = node.attributes[0];
  if (name == "value") return constant(checked_tensor(attribute->tensor));
  if (name == "value_int") return scalar(node.integer("value_int"), DType::Int64);
  if (name == "value_ints") return integers(to_ints(attribute->ints));
  if (name == "value_float") return scalar(node.real("value_float", 0), DType::Float32);
  return constant(floats_of(*attribute));
}

Symbol constant_of_shape(Call& node) {
  const Attribute* given = node.find("value");
  const Tensor value = given ? checked_tensor(given->tensor) : Tensor::scalar(0, DType::Float32);
  if (has_length(node[0])) return full(ints(node[0]), value.item(), value.dtype());
  return call("full",
              {int_list(node[0]), value.item(), named("dtype"), value.dtype(), named("device"),
               Arg::device()},
              {value.dtype()});
}

Symbol shape(Call& node) {
  const Symbol x = node[0];
  const Symbol all = x->sizes ? integers(sizes(x)) : to_vector(builtin("tensor.shape", {x}));
  if (!node.find("start") && !node.find("end")) return all;
  return slice(all, 0, node.integer("start", 0), node.integer("end", kEnd));
}

Symbol element_count(Call& node) {
  if (!node[0]->sizes)
    return integers({Int(emitter().builder.call("numel", {var_of(node[0])}), true)}, 0);
  return integers({product(sizes(node[0]))}, 0);
}

Symbol reshape_rule(Call& node) {
  const Symbol x = node[0];
  const bool copies_zeros = !node.flag("allowzero");
  if (!node.find("shape") && !has_length(node[1])) {
    Symbol target = node[1];
    if (copies_zeros) {
      const Symbol own = to_vector(builtin("tensor.shape", {x}));
      target = where(compare("ne", {target, 0}), target,
                     pad(own, {0}, {size(target, 0) - size(own, 0)}));
    }
    return call("reshape", {x, int_list(target)}, {x.dtype()});
  }
  Ints target = node.ints_from("shape", 1).value_or(Ints());
  for (int64_t d = 0; copies_zeros && d < std::ssize(target); ++d) {
    // A zero that was computed from sizes is an empty tensor's, and is meant as it stands.
    const bool may_be_zero = target[d].is_constant() ? target[d].is(0) : !target[d].is_natural();
    if (target[d].is(0) || (may_be_zero && d < x.known_rank()))
      target[d] = target[d] + is_equal(target[d], 0) * size(x, d);
  }
  return reshape(x, target);
}

Symbol flatten_rule(Call& node) {
  const Symbol x = node[0];
  const int64_t given = node.integer("axis", 1), axis = given < 0 ? x.axis(given) : given;
  if (axis == 0) return unsqueeze(flatten(x), 0);
  if (axis == x.known_rank()) return unsqueeze(flatten(x), 1);
  const Symbol rows = fold("flatten", {x, axis}, of_rank(x.dtype(), axis + 1));
  return axis == 1 ? rows : fold("flatten", {rows, 0, -2}, of_rank(x.dtype(), 2));
}

Symbol squeeze_rule(Call& node) {
  const Symbol x = node[0];
  if (const auto axes = node.ints_from("axes", 1); axes && !axes->empty()) return squeeze(x, *axes);
  if (!x->sizes || !x->is_certain || std::ranges::count(*x->sizes, kUnknown) > 0)
    return call("squeeze", {x}, {x.dtype()});
  Ints axes;
  for (int64_t d = 0; d < x.rank(); ++d)
    if (x.expected_size(d) == 1) axes.emplace_back(d);
  return squeeze(x, axes);
}

Int from_front(Int axis, int64_t rank) {
  return axis.is_constant() ? wrap_axis(axis.value, rank) : axis + is_negative(axis) * rank;
}

Symbol unsqueeze_rule(Call& node) {
  Symbol x = node[0];
  Ints axes = node.ints_from("axes", 1).value_or(Ints());
  RL_CHECK(std::ssize(axes) <= kMaxDims, "it has {} axes", axes.size());
  if (axes.size() == 1) return unsqueeze(x, axes[0]);
  for (Int& axis : axes)
    if (!axis.is_natural()) axis = from_front(axis, x.rank() + std::ssize(axes));
  // The axes are the result's, so the lowest goes first. This sorts variables too.
  for (size_t i = 0; i < axes.size(); ++i) {
    for (size_t j = i + 1; j < axes.size(); ++j)
      std::tie(axes[i], axes[j]) = std::pair(least(axes[i], axes[j]), greatest(axes[i], axes[j]));
    x = unsqueeze(x, axes[i]);
  }
  return x;
}

Symbol transpose_rule(Call& node) {
  Sizes order = node.list("perm");
  if (order.empty())
    for (int64_t d = node[0].rank() - 1; d >= 0; --d) order.push_back(d);
  return permute(node[0], order);
}

/// Unlike `expand`, it broadcasts both ways: a 1 in the shape keeps the input's size.
Symbol expand(Call& node) {
  const Symbol x = node[0];
  if (!has_length(node[1]) || !x->sizes) {
    ir::Var* target = emitter().builder.call("_broadcast_shapes",
                                             {builtin("tensor.shape", {x}), int_list(node[1])});
    return call("expand", {x, target}, {x.dtype()});
  }
  Ints target = ints(node[1]);
  if (x.rank() > std::ssize(target)) target.insert(target.begin(), x.rank() - target.size(), 1);
  for (int64_t d = -x.rank(); d < 0; ++d) {
    Int& wanted = target.end()[d];
    if (wanted.is(1)) {
      wanted = size(x, d);
    } else if (!wanted.is_constant() && !size(x, d).is(1)) {
      wanted = {(wanted + is_equal(wanted, 1) * (size(x, d) - 1)).var, wanted.is_natural()};
    }
  }
  if (x.is_constant() && x.stored_number()) return full(target, x->data.item(), x.dtype());
  return call("expand", {x, target}, shaped(x.dtype(), target));
}

Symbol tile(Call& node) { return call("repeat", {node[0], int_list(node[1])}); }

Symbol split(Call& node) {
  const Symbol x = node[0];
  const int64_t axis = node.integer("axis", 0), count = std::ssize(node.outputs);
  RL_CHECK(count > 0 && node.integer("num_outputs", count) == count, "it has {} outputs", count);
  Ints lengths = node.ints_from("split", 1, count).value_or(Ints());
  if (lengths.empty()) {
    const Int total = size(x, axis), most = ceil_divide(total, count);
    for (int64_t i = 0; i < count; ++i)
      lengths.push_back(least(most, greatest(total - most * i, 0)));
  }
  RL_CHECK(std::ssize(lengths) == count, "it has {} sizes for {} outputs", lengths.size(), count);
  if (!x->elements && !x.is_constant())
    return node.give_all(call_for_several("split", {x, lengths, axis}, count, x.blurred()));
  Symbols parts;
  Int start = 0;
  for (const Int length : lengths) {
    parts.push_back(slice(x, axis, start, start + length));
    start = start + length;
  }
  return node.give_all(parts);
}

Symbol slice_rule(Call& node) {
  int64_t count = 1;  // If no input tells, each run checks that.
  for (size_t i = 1; i < node.inputs.size(); ++i)
    if (node.optional(i) && has_length(node[i]) && node[i].rank() == 1)
      count = node[i].expected_size(0);
  const Ints starts = node.ints_from("starts", 1, count).value_or(Ints()),
             ends = node.ints_from("ends", 2, count).value_or(Ints()),
             steps = node.optional(4) ? ints(node[4], count) : Ints(starts.size(), 1);
  const std::optional<Ints> axes = node.ints_from("axes", 3, count);
  RL_CHECK(ends.size() == starts.size() && steps.size() == starts.size() &&
               (!axes || axes->size() == starts.size()),
           "its starts, ends, axes and steps must be as many");
  Symbol x = node[0];
  for (int64_t i = 0; i < std::ssize(starts); ++i) {
    const Int axis = axes ? (*axes)[i] : i, start = starts[i], end = ends[i], step = steps[i];
    const auto backwards = [&] {
      return Symbols{slice(flip(x, axis), axis, least(-1 - start, size(x, axis) - 1), -1 - end,
                           0 - greatest(step, -kEnd))};
    };
    x = branch(is_true(is_negative(step)), backwards,
               [&] { return Symbols{slice(x, axis, start, end, step)}; })[0];
  }
  return x;
}

enum PadMode { kConstant, kReflect, kEdge, kWrap };

/// For any axis, dtype and amount.
Symbol pad_by_index(Symbol x, int64_t axis, Int before, Int after, int mode) {
  if (!before.is_natural() || !after.is_natural())
    x = slice(x, axis, greatest(0 - before, 0), size(x, axis) + least(after, 0));
  const Int length = size(x, axis);
  Symbol index = arange(0 - greatest(before, 0), length + greatest(after, 0));
  if (mode == kEdge) return index_select(x, axis, map("clamp", {index, 0, length - 1}));
  const Int period = mode == kWrap ? length : greatest(2 * (length - 1), 1);
  index = map("remainder", {index, period});
  if (mode == kReflect) index = map("minimum", {index, map("rsub", {index, period})});
  return index_select(x, axis, index);
}

Symbol pad_rule(Call& node) {
  Symbol x = node[0];
  const Ints pads =
      node.ints_from("pads", 1, node.optional(3) ? kUnknown : 2 * x.known_rank()).value_or(Ints());
  const int64_t count = std::ssize(pads) / 2;
  Ints before(pads.begin(), pads.begin() + count), after(pads.end() - count, pads.end());
  const std::optional<Ints> axes = node.ints_from("axes", 3);
  RL_CHECK(pads.size() % 2 == 0 && count <= kMaxDims &&
               (axes ? std::ssize(*axes) == count : !x->sizes || x.rank() == count),
           "it needs two pads for each axis, but has {}", pads.size());
  if (axes) {
    before = after = Ints(x.rank(), 0);
    for (int64_t i = 0; i < count; ++i) {
      const Int axis = from_front((*axes)[i], x.rank());
      for (int64_t d = 0; d < x.rank(); ++d) {
        before[d] = before[d] + is_equal(axis, d) * pads[i];
        after[d] = after[d] + is_equal(axis, d) * pads[count + i];
      }
    }
  }
  const int mode = node.choice("mode", "constant reflect edge wrap");
  if (mode == kConstant) {
    return pad(x, before, after,
               node.optional(2) ? to_number(node[2]) : Arg(node.real("value", 0)));
  }
  const int64_t rank = std::ssize(before);
  const auto is_padded = [&](int64_t d) { return !before[d].is(0) || !after[d].is(0); };
  if (mode != kWrap && rank >= 3 && rank <= 5 && !is_padded(0) && !is_padded(1)) {
    Ints amounts;
    for (int64_t d = rank - 1; d >= 2; --d) amounts.insert(amounts.end(), {before[d], after[d]});
    return call("pad", {x, amounts, mode == kEdge ? "replicate" : "reflect"});
  }
  for (int64_t d = 0; d < rank; ++d)
    if (is_padded(d)) x = pad_by_index(x, d, before[d], after[d], mode);
  return x;
}

Symbol center_crop_pad(Call& node) {
  const Symbol x = node[0];
  const Ints target = ints(node[1]);
  const Sizes axes = node.list("axes");
  RL_CHECK(std::ssize(target) == (axes.empty() ? x.rank() : std::ssize(axes)),
           "it needs a size for each axis");
  Ints before(x.rank(), 0), after = before;
  for (int64_t i = 0; i < std::ssize(target); ++i) {
    const int64_t axis = x.axis(axes.empty() ? i : axes[i]);
    const Int growth = target[i] - size(x, axis);
    before[axis] = truncate_divide(growth, 2);
    after[axis] = growth - before[axis];
  }
  return pad(x, before, after);
}

Symbol range(Call& node) {
  const DType dtype = node[0].dtype();
  if (!is_floating(dtype)) {
    const Int start = to_int(node[0]), limit = to_int(node[1]), step = to_int(node[2]);
    if (step.is(1)) return arange(start, greatest(limit, start), 1, dtype);
    return arange(start, start + greatest(ceil_divide(limit - start, step), 0) * step, step, dtype);
  }
  const auto wide = [&](size_t input) { return cast(reshape(node[input], {}), DType::Float64); };
  const Symbol start = wide(0), step = wide(2);
  const Int count = greatest(to_int(map("ceil", {(wide(1) - start) / step})), 0);
  return cast(arange(0, count, 1, DType::Float64) * step + start, dtype);
}

Symbol eye_like(Call& node) {
  const Symbol x = node[0], rows = unsqueeze(arange(0, size(x, 0)) + node.integer("k", 0), 1);
  return cast(compare("eq", {rows, arange(0, size(x, 1))}), node.dtype("dtype", x.dtype()));
}

Symbol triangle(Call& node) {
  const Int diagonal = node.optional(1) ? to_int(node[1]) : 0;
  return fold(node.flag("upper", true) ? "triu" : "tril", {node[0], diagonal}, *node[0]);
}

// In the mode DCR, the block's place is the slower part of the channel.
Symbol depth_to_space(Call& node) {
  const Int block = node.integer("blocksize");
  const bool is_crd = node.choice("mode", "DCR CRD") == 1;
  return call("pixel_shuffle",
              {is_crd ? node[0] : call("channel_shuffle", {node[0], block * block}), block});
}

Symbol space_to_depth(Call& node) {
  const Symbol result = call("pixel_unshuffle", {node[0], node.integer("blocksize")});
  if (node.choice("mode", "DCR CRD") == 1) return result;
  return call("channel_shuffle", {result, size(node[0], 1)});
}

constexpr Rule kRules[] = {
    {"CenterCropPad", 2, "axes", center_crop_pad},
    {"Concat", kAny, "axis",
     [](Call& node) { return concatenate(node.inputs, node.integer("axis", 1)); }},
    {"Constant", 0, "value value_float value_floats value_int value_ints", literal},
    {"ConstantOfShape", 1, "value", constant_of_shape},
    {"DepthToSpace", 1, "blocksize mode", depth_to_space},
    {"Expand", 2, "", expand},
    {"EyeLike", 1, "dtype k", eye_like},
    {"Flatten", 1, "axis", flatten_rule},
    {"Identity", 1, "", [](Call& node) { return node[0]; }},
    {"Pad", 4, "mode pads value", pad_rule},
    {"Range", 3, "stash_type", range},  // It is computed in float64, which is at least as exact.
    {"Reshape", 2, "allowzero shape", reshape_rule},
    {"Shape", 1, "start end", shape},
    {"Size", 1, "", element_count},
    {"Slice", 5, "axes starts ends", slice_rule},
    {"SpaceToDepth", 1, "blocksize mode", space_to_depth},
    {"Split", 2, "axis num_outputs split", split},
    {"Squeeze", 2, "axes", squeeze_rule},
    {"Tile", 2, "", tile},
    {"Transpose", 1, "perm", transpose_rule},
    {"Trilu", 2, "upper", triangle},
    {"Unsqueeze", 2, "axes", unsqueeze_rule},
};

}  // namespace

Rules shape_rules() { return kRules; }

}  // namespace rushlight::onnx::importing
