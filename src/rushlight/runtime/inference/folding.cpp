#include "rushlight/runtime/inference/folding.h"

#include "rushlight/ir/builder.h"
#include "rushlight/ir/builtin.h"
#include "rushlight/ir/operators.h"
#include "rushlight/ops/common.h"
#include "rushlight/ops/pointwise/compare.ops.h"
#include "rushlight/ops/pointwise/math.ops.h"
#include "rushlight/ops/reduce/reduce.ops.h"

namespace rushlight::inference {
namespace {

using namespace ir;
using Replacements = std::unordered_map<const Var*, Var*>;

/// The operator's name, whether or not it is in place. Empty for any other node.
std::string_view operator_name(const Node& node) {
  return node.kind == Node::Operator && node.variant != Node::Variant::Out ? node.op->name : "";
}

/// Undefined unless the variable is a constant tensor.
Tensor constant_tensor(const Var* var) {
  return var->constant() && var->constant()->is_tensor() ? var->constant()->tensor() : Tensor();
}

bool is_constant_number(const Var* var, double value) {
  return var->constant() && var->constant()->is_number() && var->constant()->to_float() == value;
}

void remove_dropout(Block& block, Replacements& replacements) {
  std::erase_if(block.nodes, [&](const Node* node) {
    for (Block* inner : node->blocks) remove_dropout(*inner, replacements);
    if (!operator_name(*node).ends_with("dropout") || !is_constant_number(node->input("train"), 0))
      return false;
    replacements[node->output()] = node->inputs[0];
    return true;
  });
}

/// A variable that only one node reads, and that holds the result of a layer with constant weights.
struct Result {
  Node* layer;
  int64_t channels;
  int64_t trailing;  // The dimensions after that of the channels.
  int64_t rank;      // With a batch. Of a linear layer, it is not known to be more than 1.
  bool may_lack_batch = false;
};

class Folder {
 public:
  explicit Folder(Graph& graph) : graph_(graph), builder_(graph), uses_(count_uses(graph)) {
    builder_.block = &constants_;
    for_each_node(graph.top(), [&](const Node& node) {
      if (reads_only_sizes(node)) --uses_[node.inputs[0]->id];
    });
  }

  void run() {
    fold_block(graph_.top());
    std::vector<Node*>& nodes = graph_.top().nodes;
    nodes.insert(nodes.begin(), constants_.nodes.begin(), constants_.nodes.end());
    replace_uses(graph_.top(), replacements_);
  }

 private:
  using Results = std::unordered_map<const Var*, Result>;

  void fold_block(Block& block) {
    Results results;
    for (Node* node : std::exchange(block.nodes, {})) {
      for (Block* inner : node->blocks) fold_block(*inner);
      if (!absorb(*node, results, block)) block.nodes.push_back(node);
    }
  }

  /// Whether the node was folded. What is left of its work is appended to the block.
  bool absorb(Node& node, Results& results, Block& block) {
    if (operator_name(node).empty() || node.inputs.empty()) return false;
    turn_into_linear(node);
    std::optional<Result> result = result_of(node, results);
    bool is_folded = false;
    for (size_t i = 0; !result && i < std::min<size_t>(node.inputs.size(), 2); ++i) {
      const auto known = results.find(node.inputs[i]);
      if (known == results.end() || !fold(node, i, known->second)) continue;
      result = known->second;
      is_folded = true;
      if (node.calls("batch_norm") && std::exchange(result->may_lack_batch, false))
        require_batch(node, result->rank, block);
      const Tensor other = constant_tensor(node.inputs[1 - i]);
      const bool adds_batch = other.defined() && other.dim() == result->rank &&
                              std::exchange(result->may_lack_batch, false);
      replacements_[node.output()] =
          adds_batch ? with_batch(node.inputs[i], result->rank, block) : node.inputs[i];
    }
    if (result && uses_[node.output()->id] == 1) results.emplace(node.output(), *result);
    return is_folded;
  }

  Var* lacks_batch(Builder& builder, Var* images, int64_t rank) {
    return builder.builtin("number.lt",
                           {builder.builtin("tensor.dim", {images}), builder_.constant(rank)});
  }

  /// Without a batch, a norm would take a convolution's rows for its channels.
  void require_batch(const Node& norm, int64_t rank, Block& block) {
    Builder builder(graph_);
    builder.block = &block;
    builder.location = norm.location;
    Node& choice = *builder.add(Node::If, {lacks_batch(builder, norm.inputs[0], rank)});
    builder.block = graph_.add_block(choice);
    builder.raise(
        "ValueError",
        builder_.constant(std::string(
            "a batch norm that is folded into a convolution needs an input with a batch")));
    graph_.add_block(choice);
  }

  /// Broadcasting gives a single image the dimension for a batch, if the constant has one.
  Var* with_batch(Var* images, int64_t rank, Block& block) {
    Builder builder(graph_);
    builder.block = &block;
    Node& choice = *builder.add(Node::If, {lacks_batch(builder, images, rank)}, {images->type});
    builder.block = graph_.add_block(choice);
    builder.block->results = {builder.call("unsqueeze", {images, builder_.constant(int64_t{0})})};
    graph_.add_block(choice)->results = {images};
    return choice.output();
  }

  void turn_into_linear(Node& node) {
    const bool adds = node.calls("addmm");
    if (!adds && !node.calls("matmul") && !node.calls("mm")) return;
    const Tensor matrix = constant_tensor(node.inputs[adds ? 2 : 1]);
    if (!matrix.defined() || matrix.dim() != 2) return;
    const Tensor bias = adds ? constant_tensor(node.inputs[0]) : Tensor();
    if (adds &&
        !(bias.defined() && bias.sizes() == IntArray{matrix.size(1)} &&
          is_constant_number(node.input("beta"), 1) && is_constant_number(node.input("alpha"), 1)))
      return;
    node.inputs = {node.inputs[adds ? 1 : 0], builder_.constant(t(matrix)),
                   builder_.constant(bias)};
    node.op = find_operator("linear");
  }

  /// For a layer, or a permutation of one's result.
  static std::optional<Result> result_of(Node& node, const Results& results) {
    const std::string_view name = operator_name(node);
    if (const auto known = results.find(node.inputs[0]);
        name == "permute" && known != results.end()) {
      if (!node.inputs[1]->constant()) return {};
      Result result = known->second;
      const Shape order = node.inputs[1]->constant()->to_integers();
      result.rank = std::ssize(order);
      result.may_lack_batch = false;
      const auto* place = std::ranges::find_if(order, [&](int64_t d) {
        return (d < 0 ? -1 - d : result.rank - 1 - d) == result.trailing;
      });
      result.trailing = order.end() - 1 - place;
      return place != order.end() ? std::optional(result) : std::nullopt;
    }
    const bool is_linear = name == "linear";
    if (!is_linear && !(name.starts_with("conv") && node.input("groups"))) return {};
    const Tensor weight = constant_tensor(node.inputs[1]);
    const Datum* bias = node.inputs[2]->constant();
    if (!weight.defined() || !bias || !weight.is_floating() || weight.numel() == 0 ||
        (is_linear ? weight.dim() != 2 : weight.dim() < 3))
      return {};
    const int64_t groups = transposed_groups(node);
    if (groups < 0 || (groups > 0 && weight.size(0) % groups != 0)) return {};
    const int64_t channels = groups > 0 ? groups * weight.size(1) : weight.size(0);
    if (bias->is_tensor() && bias->tensor().sizes() != IntArray{channels}) return {};
    return Result{&node, channels, weight.dim() - 2, is_linear ? 1 : weight.dim(), !is_linear};
  }

  /// The groups of a transposed convolution, 0 for any other layer, and -1 if that is not known.
  static int64_t transposed_groups(const Node& layer) {
    const Var* flag = layer.input("transposed");
    if (flag && !flag->constant()) return -1;
    if (!(flag ? is_true(*flag->constant()) : operator_name(layer).starts_with("conv_transpose")))
      return 0;
    const Datum* groups = layer.input("groups")->constant();
    return groups && groups->is_integer() && groups->to_int() > 0 ? groups->to_int() : -1;
  }

  /// Whether the node, whose input `index` is the result, was folded into the layer.
  bool fold(const Node& node, size_t index, const Result& result) {
    const std::string_view name = operator_name(node);
    if (name == "batch_norm") return index == 0 && fold_batch_norm(node, result);
    const bool commutes = (name == "add" || name == "mul") && node.variant == Node::Variant::Plain;
    if ((index == 1 && !commutes) || node.inputs.size() < 2) return false;
    const Var *alpha = node.input("alpha"), *rounding = node.input("rounding_mode");
    if ((alpha && !is_constant_number(alpha, 1)) ||
        (rounding && !rounding->type.is(ir::Type::None)))
      return false;
    const bool shifts = name == "add" || name == "sub",
               divides = name == "div" || name == "true_divide";
    if (!shifts && !divides && name != "mul") return false;
    const Tensor values = channel_values(node.inputs[1 - index], result);
    if (!values.defined()) return false;
    return shifts ? transform(result, name == "add" ? -values : values, {}, {})
                  : transform(result, {}, divides ? reciprocal(values) : values, {});
  }

  bool fold_batch_norm(const Node& node, const Result& result) {
    // The channels must be the second dimension.
    if (result.trailing != result.rank - 2 || !is_constant_number(node.input("training"), 0) ||
        !node.input("eps")->constant() || !node.input("eps")->constant()->is_number())
      return false;
    const Tensor layer_weight = constant_tensor(result.layer->inputs[1]);
    std::array<Tensor, 4> vectors;
    for (size_t i = 0; i < vectors.size(); ++i) {
      if (!node.inputs[1 + i]->constant()) return false;
      const Tensor given = constant_tensor(node.inputs[1 + i]);
      if (given.defined() &&
          (given.sizes() != IntArray{result.channels} || given.device() != layer_weight.device()))
        return false;
      vectors[i] = cast(given, compute_type(layer_weight.dtype()));
    }
    const auto& [weight, bias, mean, variance] = vectors;
    if (!mean.defined() || !variance.defined()) return false;
    const Tensor factor = rsqrt(variance + node.input("eps")->constant()->to_float());
    return transform(result, mean, weight.defined() ? factor * weight : factor, bias);
  }

  /// A constant as one value for each channel, if broadcasting it would leave the result's shape
  /// and dtype as they are. Otherwise undefined.
  static Tensor channel_values(const Var* var, const Result& result) {
    const Datum* constant = var->constant();
    if (!constant || !(constant->is_tensor() || constant->is_number())) return {};
    const Tensor weight = constant_tensor(result.layer->inputs[1]);
    const Tensor values =
        constant->is_tensor() ? constant->tensor() : Tensor::number(constant->to_scalar());
    const bool is_vector = values.numel() == result.channels && values.dim() > result.trailing &&
                           values.size(-1 - result.trailing) == result.channels;
    if (values.dim() > result.rank || (values.numel() != 1 && !is_vector) ||
        (values.dim() > 0 &&
         (values.dtype() != weight.dtype() || values.device() != weight.device())))
      return {};
    return expand(to(reshape(values, {-1}), weight.device(), compute_type(weight.dtype())),
                  {result.channels});
  }

  /// Makes the layer give `(result - mean) * scale + shift`. Each part may be undefined. It
  /// declines a scale that is not finite, as a sum of infinite terms would be NaN.
  bool transform(const Result& result, const Tensor& mean, const Tensor& scale,
                 const Tensor& shift) {
    if (scale.defined() && !all(isfinite(scale)).item().to<bool>()) return false;
    Node& layer = *result.layer;
    const Tensor weight = constant_tensor(layer.inputs[1]);
    Tensor bias = widen(constant_tensor(layer.inputs[2]));
    if (mean.defined()) bias = bias.defined() ? bias - mean : -mean;
    if (scale.defined() && bias.defined()) bias = bias * scale;
    if (shift.defined()) bias = bias.defined() ? bias + shift : shift;
    layer.inputs[2] = builder_.constant(cast(bias, weight.dtype()));
    if (!scale.defined()) return true;

    const int64_t groups = transposed_groups(layer);
    const Tensor filters = groups > 0 ? unflatten(weight, 0, {groups, -1}) : weight;
    Shape sizes(filters.dim(), 1);
    sizes[0] = groups > 0 ? groups : result.channels;
    if (groups > 0) sizes[2] = weight.size(1);
    const Tensor product = cast(filters * reshape(scale, sizes), weight.dtype());
    layer.inputs[1] = builder_.constant(groups > 0 ? flatten(product, 0, 1) : product);
    return true;
  }

  Graph& graph_;
  Block constants_;
  Builder builder_;
  std::vector<uint32_t> uses_;
  Replacements replacements_;
};

}  // namespace

bool reads_only_sizes(const Node& node) {
  constexpr std::string_view kNames[] = {"tensor.size", "tensor.shape", "tensor.dim",
                                         "tensor.len",  "tensor.dtype", "tensor.device"};
  return node.calls("numel") || node.calls("is_floating_point") ||
         (node.kind == Node::Builtin && std::ranges::count(kNames, node.builtin->name) > 0);
}

void remove_dropout(Graph& graph) {
  Replacements replacements;
  remove_dropout(graph.top(), replacements);
  replace_uses(graph.top(), replacements);
}

void fold_into_weights(Graph& graph) { Folder(graph).run(); }

}  // namespace rushlight::inference
