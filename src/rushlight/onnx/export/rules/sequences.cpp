// Attention, recurrent layers and bags of embeddings.

#include <cmath>

#include "rushlight/ir/operators.h"
#include "rushlight/onnx/export/rule.h"

namespace rushlight::onnx::exporter {
namespace {

/// Each head once for each of the query heads that share it.
Wire share_heads(Wire x, Wire query) {
  const int64_t heads = x.rank() - 3;
  const Sizes sizes = join(part(x.sizes(), 0, heads + 1), {query.size(-3) / x.size(-3)},
                           part(x.sizes(), heads + 1));
  return flatten(expand(unsqueeze(x, -3), sizes), heads, heads + 2);
}

Results attention(const Call& c) {
  const Wire query = c[0], key = c.flag(7) ? share_heads(c[1], query) : c[1];
  const Wire value = c.flag(7) ? share_heads(c[2], query) : c[2];
  const DType dtype = c.dtype();
  const Wire zero = scalar(0, dtype), blocked = scalar(-HUGE_VAL, dtype);
  const Wire scale = c.has(6) ? c.in(6)
                     : query.size(-1).is_static()
                         ? scalar(1 / std::sqrt(query.size(-1).value()), dtype)
                         : pointwise("rsqrt", {cast(query.size(-1).wire(), dtype)});
  const Wire scores = matmul(query * scale, transpose(key, -2, -1));
  Wire bias = !c.has(3) ? zero : c[3].is_floating() ? c.in(3) : where(c[3], zero, blocked);
  if (c.flag(5))
    bias = where(less(unsqueeze(arange(query.size(-2)), 1), arange(key.size(-2))), blocked, bias);
  if (!c.has(3)) {
    const Wire weights = softmax(scores + bias, -1);
    return matmul(dropout(weights, c.real(4), weights.sizes()), value);
  }
  // A query that may look nowhere gets weights of zero.
  const Wire sees = less(blocked, reduce("ReduceMax", bias, {-1}, true));
  const Wire weights = softmax(scores + maximum(bias, where(sees, blocked, zero)), -1);
  return matmul(dropout(weights, c.real(4), weights.sizes()), value) * cast(sees, dtype);
}

/// In ONNX's order of the gates.
Wire reorder_gates(Wire weights, std::string_view kind) {
  if (kind == "RNN") return weights;
  const Shape order = kind == "LSTM" ? Shape{0, 3, 1, 2} : Shape{1, 0, 2};
  const Size each = weights.size(0) / std::ssize(order);
  Wires gates;
  for (const int64_t gate : order) gates.push_back(narrow(weights, 0, each * gate, each));
  return concat(gates, 0);
}

/// Layers in a row. Inputs and outputs are by time.
struct Recurrence {
  explicit Recurrence(const Call& c)
      : name(c.op->name),
        kind(name.starts_with("lstm")  ? "LSTM"
             : name.starts_with("gru") ? "GRU"
                                       : "RNN"),
        initial(name.starts_with("lstm") ? c.list(c.index("hx")) : Wires{c[c.index("hx")]}) {}

  /// `parameters` has two weights and maybe two biases, for each direction. It gives the states of
  /// all steps, and the last of each kind.
  Wires layer(Wire x, std::span<const Wire> parameters, Wire lengths, const Wires& states) const {
    const int64_t directions = states[0].size(0).value();
    const size_t each = parameters.size() / directions;
    const auto stacked = [&](size_t index) {
      Wires weights;
      for (int64_t d = 0; d < directions; ++d)
        weights.push_back(reorder_gates(parameters[d * each + index], kind));
      return stack(weights, 0);
    };
    const Size hidden = parameters[1].size(1);
    Attrs attributes{{"hidden_size", hidden.value()},
                     {"direction", directions == 2 ? "bidirectional" : "forward"}};
    if (kind == "GRU") attributes.emplace_back("linear_before_reset", 1);
    if (name.starts_with("rnn_relu"))
      attributes.emplace_back("activations", std::vector<std::string>(directions, "Relu"));
    Wires inputs{x, stacked(0), stacked(1),
                 each == 4 ? concat({stacked(2), stacked(3)}, 1) : Wire(), lengths};
    std::vector<Form> forms{{x.dtype(), {x.size(0), directions, x.size(1), hidden}}};
    for (const Wire state : states) {
      inputs.push_back(state);
      forms.push_back({x.dtype(), {directions, x.size(1), hidden}});
    }
    Wires results = emit_all(kind, inputs, forms, attributes);
    results[0] =
        directions == 1 ? squeeze(results[0], {1}) : flatten(transpose(results[0], 1, 2), 2);
    return results;
  }

  std::string_view name, kind;
  Wires initial;
};

/// `x` is by time, and the layers' parameters and settings follow the states among the arguments.
Wires run_layers(const Call& c, Wire x, Wire lengths) {
  const Recurrence recurrence(c);
  const size_t at = c.index("params");
  const Wires parameters = c.list(at);
  const int64_t layers = c.integer(at + 2), directions = c.flag(at + 5) ? 2 : 1;
  const size_t each = parameters.size() / layers;
  refuse_unless(each / directions % 2 == 0, "has a projection, which ONNX's LSTM lacks");
  std::vector<Wires> finals(recurrence.initial.size());
  for (int64_t layer = 0; layer < layers; ++layer) {
    if (layer > 0 && c.flag(at + 4)) x = dropout(x, c.real(at + 3), x.sizes());
    Wires states;
    for (const Wire state : recurrence.initial)
      states.push_back(narrow(state, 0, layer * directions, directions));
    const Wires results =
        recurrence.layer(x, std::span(parameters).subspan(layer * each, each), lengths, states);
    x = results[0];
    for (size_t i = 0; i < finals.size(); ++i) finals[i].push_back(results[i + 1]);
  }
  Wires results{x};
  for (const Wires& states : finals) results.push_back(concat(states, 0));
  return results;
}

Results padded(const Call& c) {
  Wires results = run_layers(c, c.flag(8) ? transpose(c[0], 0, 1) : c[0], {});
  if (c.flag(8)) results[0] = transpose(results[0], 0, 1);
  return results;
}

/// ONNX's layers take padded sequences and their lengths.
Results packed(const Call& c) {
  const Wire is_present = less(arange(Recurrence(c).initial[0].size(1)), unsqueeze(c[1], 1));
  const Wire places = true_places(is_present, is_present.sizes());
  const Wire rows = put_rows(full({is_present.numel(), c[0].size(1)}, 0, c.dtype()), places, c[0]);
  Wires results = run_layers(c, reshape(rows, join(is_present.sizes(), {c[0].size(1)})),
                             reduce("ReduceSum", cast(is_present, DType::Int32), {0}, false));
  results[0] = take(flatten(results[0], 0, 2), 0, places);
  return results;
}

Results cell(const Call& c) {
  const Recurrence recurrence(c);
  const Wire fed = linear(c[0], c[2], c[4]), state = recurrence.initial[0];
  const Wire recurred = linear(state, c[3], c[5]);
  if (recurrence.kind == "RNN")
    return emit_like(recurrence.name.starts_with("rnn_relu") ? "Relu" : "Tanh", {fed + recurred});
  if (recurrence.kind == "GRU") {
    const Sizes thirds(3, c[3].size(1));
    const Wires a = split(fed, 1, thirds), b = split(recurred, 1, thirds);
    return pointwise("_gru_state", {a[0] + b[0], a[1] + b[1], a[2], b[2], state});
  }
  const Wires gates = split(fed + recurred, 1, Sizes(4, c[3].size(1)));
  const Wire memory =
      pointwise("_lstm_cell_state", {gates[0], gates[1], gates[2], recurrence.initial[1]});
  return {pointwise("_gate", {emit_like("Tanh", {memory}), gates[3]}), memory};
}

/// The bag of each index. One that is padding, or lies past the last bag, gets their number.
Wire bags_of(const Call& c, Wire indices, Wire ends) {
  const Size count = indices.size(0);
  Wire bags;
  if (opset() >= 16) {
    const Wire marks = scatter(full({count + 1}, 0, DType::Int64), 0, ends, Size(1).wire(), "add");
    bags = emit_like("CumSum", {narrow(marks, 0, 0, count), Size(0).wire()});
  } else {
    const Wire has_ended = ~less(arange(count), unsqueeze(ends, 1));
    bags = reduce("ReduceSum", cast(has_ended, DType::Int64), {0}, false);
  }
  if (c.integer(6) < 0) return bags;
  return where(equal(indices, c.size(6).wire()), ends.size(0).wire(), bags);
}

Results embedding_bag(const Call& c) {
  const Wire indices = cast(c[1], DType::Int64), offsets = slice(cast(c[2], DType::Int64), 0, 1);
  const Wire ends = c.flag(5) ? offsets : concat({offsets, integers({indices.size(0)})}, 0);
  const Wire bags = bags_of(c, indices, ends);
  const Size count = ends.size(0);
  const auto combine = [&](Wire rows, const char* reduction, double start) {
    if (opset() < 16 && start == 0)  // A matrix says which bag each row is in.
      return matmul(cast(equal(bags, unsqueeze(arange(count), 1)), c.dtype()), rows);
    const Wire all = scatter(full({count + 1, rows.size(1)}, start, c.dtype()), 0,
                             expand(unsqueeze(bags, 1), rows.sizes()), rows, reduction);
    return narrow(all, 0, 0, count);
  };
  const Wire rows = take(c[0], 0, indices), zero = scalar(0, c.dtype());
  if (c.text(3) == "sum") return combine(c.has(4) ? rows * unsqueeze(c[4], 1) : rows, "add", 0);
  const Wire members = combine(full({indices.size(0), 1}, 1, c.dtype()), "add", 0);
  if (c.text(3) == "max") return where(less(zero, members), combine(rows, "max", -HUGE_VAL), zero);
  return combine(rows, "add", 0) / clamp(members, scalar(1, c.dtype()), {});
}

constexpr Rule kRules[] = {
    {"scaled_dot_product_attention", 7, attention},
    {"lstm", 7, padded, "`proj_size`"},
    {"gru rnn_tanh rnn_relu", 7, padded},
    {"lstm.data", 9, packed, "`proj_size`"},
    {"gru.data rnn_tanh.data rnn_relu.data", 9, packed},
    {"lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell", 7, cell},
    {"_embedding_bag", 7, embedding_bag, "the mode `max`"},
    {"_embedding_bag", 18, embedding_bag},
};

}  // namespace

std::span<const Rule> sequence_rules() { return kRules; }

}  // namespace rushlight::onnx::exporter
