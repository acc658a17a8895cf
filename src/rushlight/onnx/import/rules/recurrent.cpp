#include "rushlight/onnx/import/call.h"
#include "rushlight/onnx/import/control.h"

namespace rushlight::onnx::importing {
namespace {

enum Input { kX, kW, kR, kB, kLengths, kHidden, kCell, kPeepholes };

/// One direction of an RNN, GRU or LSTM node, which runs forwards over the input that it is given.
class Direction {
 public:
  Direction(const Call& node, int64_t index)
      : node_(node),
        index_(index),
        gates_(node.node.op_type == "LSTM"  ? 4
               : node.node.op_type == "GRU" ? 3
                                            : 1),
        weight_(own(kW)),
        recurrence_(own(kR)),
        width_(size(node[kR], 2)) {
    const Symbol biases =
        node.optional(kB) ? own(kB) : full({width_ * (2 * gates_)}, 0, weight_.dtype());
    bias_ = slice(biases, 0, 0, width_ * gates_);
    recurrent_bias_ = slice(biases, 0, width_ * gates_);
  }

  /// The last states, and then the hidden state at each step. `times` numbers the steps.
  Symbols run(Symbol x, Symbol times) const {
    Symbols states{initial(kHidden, x)};
    if (gates_ == 4) states.push_back(initial(kCell, x));
    const char* op = native_operator();
    ir::Var* suits_operator =
        op && node_.optional(kLengths)
            ? is_true(reduce("all", compare("eq", {node_[kLengths], size(x, 0)}), {}, false))
            : is_true(op ? 1 : 0);
    return branch(
        suits_operator, [&] { return run_natively(op, x, states); },
        [&] { return run_in_steps(x, times, states); });
  }

 private:
  Symbols run_in_steps(Symbol x, Symbol times, const Symbols& states) const {
    const Symbol inputs = call("linear", {x, weight_, bias_});
    return loop(size(x, 0), nullptr, states, 1, [&](Int trip, const Symbols& before) {
      Symbols after = step(select(inputs, 0, trip), before);
      after.push_back(after[0]);
      if (!node_.optional(kLengths)) return Trip{after};
      const Symbol is_inside =
          compare("gt", {unsqueeze(node_[kLengths], 1), select(times, 0, trip)});
      for (size_t i = 0; i < after.size(); ++i)
        after[i] = where(is_inside, after[i], i < before.size() ? Arg(before[i]) : Arg(0));
      return Trip{after};
    });
  }

  Symbol own(Input input) const { return select(node_[input], 0, index_); }

  Symbol initial(Input input, Symbol x) const {
    if (!node_.optional(input)) return full({size(x, 1), width_}, 0, x.dtype());
    return select(node_[input], node_.flag("layout") ? 1 : 0, index_);
  }

  /// The operator for the gates (0), the candidate (1) or an LSTM's output (2).
  std::string_view activation(int64_t role) const {
    const Attribute* names = node_.find("activations");
    if (!names) return role == 0 && gates_ > 1 ? "sigmoid" : "tanh";
    const size_t place = index_ * std::max<int64_t>(gates_ - 1, 1) + role;
    RL_CHECK(place < names->strings.size(), "it names too few activations");
    const int found = find_word("Sigmoid Tanh Relu Softplus", names->strings[place]);
    RL_CHECK_AS(NotImplemented, found >= 0, "the activation {} is not supported",
                names->strings[place]);
    constexpr const char* kOperators[] = {"sigmoid", "tanh", "relu", "softplus"};
    return kOperators[found];
  }

  Symbol activate(int64_t role, Symbol x) const {
    const double clip = node_.real("clip", 0);
    if (node_.find("clip") && role != 2) x = map("clamp", {x, -clip, clip});
    return map(activation(role).data(), {x});
  }

  /// For sequences that are all of the full length.
  const char* native_operator() const {
    if (node_.optional(kPeepholes) || node_.find("clip") || node_.flag("input_forget"))
      return nullptr;
    if (gates_ == 1)
      return activation(0) == "tanh" ? "rnn_tanh" : activation(0) == "relu" ? "rnn_relu" : nullptr;
    if (activation(0) != "sigmoid" || activation(1) != "tanh") return nullptr;
    if (gates_ == 3) return node_.flag("linear_before_reset") ? "gru" : nullptr;
    return activation(2) == "tanh" ? "lstm" : nullptr;
  }

  Symbol gate(Symbol all, int64_t axis, int64_t number) const {
    return slice(all, axis, width_ * number, width_ * (number + 1));
  }

  Symbols run_natively(const char* op, Symbol x, Symbols states) const {
    // ONNX orders the gates as iofc and zrh, and the operators as ifco and rzh.
    const Sizes order = gates_ == 4 ? Sizes{0, 2, 3, 1} : gates_ == 3 ? Sizes{1, 0, 2} : Sizes{0};
    Symbols parameters;
    for (const Symbol all : {weight_, recurrence_, bias_, recurrent_bias_}) {
      Symbols parts;
      for (const int64_t number : order) parts.push_back(gate(all, 0, number));
      parameters.push_back(concatenate(parts, 0));
    }
    for (Symbol& state : states) state = unsqueeze(state, 0);
    const Symbols results = call_for_several(op,
                                             {x, gates_ == 4 ? Arg(states) : Arg(states[0]),
                                              parameters, true, 1, 0.0, false, false, false},
                                             states.size() + 1, of_rank(x.dtype(), 3));
    for (size_t i = 0; i < states.size(); ++i) states[i] = select(results[i + 1], 0, 0);
    states.push_back(results[0]);
    return states;
  }

  Symbols step(Symbol input, const Symbols& states) const {
    const Symbol hidden = states[0],
                 feedback = call("linear", {hidden, recurrence_, recurrent_bias_}),
                 sums = input + feedback;
    if (gates_ == 1) return {activate(0, sums)};
    if (gates_ == 3) {
      const Symbol update = activate(0, gate(sums, 1, 0)), reset = activate(0, gate(sums, 1, 1));
      const Symbol recalled = node_.flag("linear_before_reset")
                                  ? reset * gate(feedback, 1, 2)
                                  : call("linear", {reset * hidden, gate(recurrence_, 0, 2),
                                                    gate(recurrent_bias_, 0, 2)});
      return {map("lerp", {activate(1, gate(input, 1, 2) + recalled), hidden, update})};
    }
    const auto opening = [&](int64_t number, Symbol cell) {
      const Symbol sum = gate(sums, 1, number);
      return activate(
          0, node_.optional(kPeepholes) ? sum + gate(own(kPeepholes), 0, number) * cell : sum);
    };
    const Symbol admitted = opening(0, states[1]),
                 kept = node_.flag("input_forget") ? map("rsub", {admitted, 1})
                                                   : opening(2, states[1]),
                 cell = kept * states[1] + admitted * activate(1, gate(sums, 1, 3));
    return {opening(1, cell) * activate(2, cell), cell};
  }

  const Call& node_;
  int64_t index_, gates_;
  Symbol weight_, recurrence_, bias_, recurrent_bias_;
  Int width_;
};

Symbol recurrent(Call& node) {
  const bool is_batch_first = node.flag("layout");
  const Symbol x = is_batch_first ? transpose(node[kX], 0, 1) : node[kX],
               times = arange(0, size(x, 0));
  const int direction = node.choice("direction", "forward reverse bidirectional");
  Symbols outputs[3];  // For each direction.
  for (int index = 0; index < (direction == 2 ? 2 : 1); ++index) {
    const auto ordered = [&](Symbol steps) {
      return direction == 1 || index == 1 ? flip(steps, 0) : steps;
    };
    const Symbols results = Direction(node, index).run(ordered(x), ordered(times));
    outputs[0].push_back(unsqueeze(ordered(results.back()), 1));
    for (size_t i = 0; i + 1 < results.size(); ++i)
      outputs[i + 1].push_back(unsqueeze(results[i], 0));
  }
  Symbols joined;
  for (const Symbols& parts : outputs) {
    if (parts.empty()) break;
    const int64_t axis = joined.empty() ? 1 : 0;
    joined.push_back(move_axis(concatenate(parts, axis), is_batch_first ? axis + 1 : 0, 0));
  }
  return node.give_all(joined);
}

// The weights' shapes give the hidden size too.
constexpr Rule kRules[] = {
    {"GRU", 6, "activations clip direction hidden_size layout linear_before_reset output_sequence",
     recurrent},
    {"LSTM", 8, "activations clip direction hidden_size input_forget layout output_sequence",
     recurrent},
    {"RNN", 6, "activations clip direction hidden_size layout output_sequence", recurrent},
};

}  // namespace

Rules recurrent_rules() { return kRules; }

}  // namespace rushlight::onnx::importing
