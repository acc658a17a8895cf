#include "rushlight/runtime/inference/groups.h"

#include <unordered_set>

#include "rushlight/ir/aliases.h"
#include "rushlight/ir/builtin.h"
#include "rushlight/ir/operators.h"
#include "rushlight/runtime/fusion/pointwise_group.h"
#include "rushlight/runtime/inference/engine.h"
#include "rushlight/runtime/inference/folding.h"

namespace rushlight::inference {
namespace {

using namespace ir;

// Operators whose tensors, after the first, must be constants.
constexpr std::string_view kLayers =
    " batch_norm conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d"
    " convolution group_norm instance_norm layer_norm linear ";

// These come down to views, and to the primitives that lowering.cpp knows. So does `is_arithmetic`.
constexpr std::string_view kFollowers =
    " _interpolate _slice adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d add"
    " avg_pool1d avg_pool2d avg_pool3d cat channel_shuffle chunk clamp clamp_max clamp_min clone"
    " constant_pad_nd contiguous detach div dropout elu erf expand expand_as feature_dropout"
    " flatten gelu hardsigmoid hardswish hardtanh leaky_relu max_pool1d max_pool2d max_pool3d mean"
    " mish movedim mul narrow pad permute pixel_shuffle pixel_unshuffle prelu relu reshape select"
    " selu sigmoid silu softplus split split_with_sizes squeeze stack sub t tanh transpose"
    " true_divide unbind unflatten unsqueeze view view_as ";

bool is_among(std::string_view names, const Node& node) {
  return node.kind == Node::Operator && names.find(format(" {} ", node.op->name)) != names.npos;
}

bool is_weight(const Datum* value) {
  return value && value->is_tensor() && value->tensor().dtype() == DType::Float32 &&
         !value->tensor().is_cuda();
}

bool is_layer(const Node& node) {
  if (!is_among(kLayers, node) || !written_inputs(node).empty()) return false;
  for (const Var* input : std::span(node.inputs).subspan(1)) {
    const Datum* value = input->constant();
    if (input->type.mentions(ir::Type::Tensor) && !is_weight(value) && !(value && value->is_none()))
      return false;
  }
  const auto rank = [&](size_t i) {
    return is_weight(node.inputs[i]->constant()) ? node.inputs[i]->constant()->tensor().dim() : 1;
  };
  return !node.calls("linear") || (rank(1) == 2 && rank(2) == 1);
}

/// Whether a mean is over the last two or three dimensions of images.
bool averages_pixels(const Node& node) {
  const Datum* given = node.input("dim")->constant();
  if (!given || !given->has_items()) return false;
  Shape dims = given->to_integers();
  const int64_t count = std::ssize(dims);
  for (int64_t& d : dims) d += d < 0 ? count + 2 : 0;
  std::ranges::sort(dims);
  return dims == IntArray{2, 3} || dims == IntArray{2, 3, 4};
}

/// Whether the node is any other pointwise operator from floats to floats.
bool is_arithmetic(const Node& node) {
  const std::optional<PointwiseStep> step = as_pointwise_step(node);
  return step && !step->op->pointwise->gives_bool && !node.calls("where");
}

/// Whether the node is indexing that gives a view.
bool is_slicing(const Node& node) {
  return node.calls("tensor.getitem") &&
         std::ranges::none_of(std::span(node.inputs).subspan(1), [](const Var* subscript) {
           return subscript->type.is_mutable() || subscript->type.is(ir::Type::Bool);
         });
}

/// Whether the node is an operator, or holds one.
bool computes(const Node& node) {
  bool found = node.kind == Node::Operator;
  for (const Block* block : node.blocks)
    for_each_node(*block, [&](const Node& inner) { found |= inner.kind == Node::Operator; });
  return found;
}

/// Visits what a node reads, its blocks included.
void for_each_use(const Node& node, FunctionRef<void(Var*)> visit) {
  for (Var* input : node.inputs) visit(input);
  for (const Block* block : node.blocks) {
    for (const Node* inner : block->nodes) for_each_use(*inner, visit);
    for (Var* result : block->results) visit(result);
  }
}

class Grouper {
 public:
  explicit Grouper(Graph& graph) : graph_(graph), aliases_(graph), uses_(count_uses(graph)) {}

  void group(Block& block) {
    std::vector<Node*> done;
    for (Node* node : std::exchange(block.nodes, {})) {
      bool depends = false, takes_tensor = false;
      for_each_use(*node, [&](const Var* var) {
        depends |= defined_.contains(var);
        takes_tensor |= defined_.contains(var) && var->type.is_mutable() &&
                        var->type.mentions(ir::Type::Tensor);
      });
      // Nothing says that other tensors are float32, so only a layer brings them in.
      const bool starts = is_layer(*node) && is_weight(node->input("weight")->constant());
      // A list that is yet to be filled, as with sizes, must be the group's own.
      const bool is_new_list =
          node->kind == Node::MakeList && node->inputs.empty() && !open_.empty();
      if ((starts || is_new_list || (node->kind == Node::Operator ? takes_tensor : depends)) &&
          is_plannable(*node)) {
        open_.push_back(node);
        define(*node);
        continue;
      }
      if (depends || !node->blocks.empty() || has_effect(*node) || !written_inputs(*node).empty())
        close(done);
      for (Block* inner : node->blocks) group(*inner);
      done.push_back(node);
    }
    close(done);
    block.nodes = std::move(done);
  }

 private:
  /// Whether the node can run on tensors that have no values yet. Also learns which of its
  /// outputs lie in the group's own memory.
  bool is_plannable(const Node& node) {
    const auto is_opaque = [](const Var* var) {
      return var->type.mentions(ir::Type::Dict) || var->type.mentions(ir::Type::Future) ||
             var->type.mentions(ir::Type::Any);
    };
    if (std::ranges::any_of(node.inputs, is_opaque) || std::ranges::any_of(node.outputs, is_opaque))
      return false;
    const auto is_own = [&](const Var* var) {
      return !var->type.is_mutable() || own_.contains(var);
    };
    bool owns = std::ranges::all_of(node.inputs, is_own);
    switch (node.kind) {
      case Node::Operator:
        owns = !may_return_inputs(node) || is_own(node.inputs[0]);
        if (!is_known_operator(node) || (node.variant == Node::Variant::InPlace && !owns))
          return false;
        break;
      case Node::Builtin:
        if (has_effect(node) ||
            (!written_inputs(node).empty() && !own_lists_.contains(node.inputs[0])) ||
            (std::string_view(node.builtin->name).starts_with("tensor.") &&
             !reads_only_sizes(node) && !is_slicing(node)))
          return false;
        break;
      case Node::If:
      case Node::Loop:
        for (const Block* block : node.blocks) {
          for (const Node* inner : block->nodes) {
            // A plan unrolls its loops, so they may only work out sizes.
            if ((node.kind == Node::Loop && computes(*inner)) || !is_plannable(*inner))
              return false;
          }
          owns = owns && std::ranges::all_of(block->results, is_own);
        }
        break;
      case Node::Constant:
        owns = false;
        break;
      case Node::MakeList:
        if (node.output()->type.part().mentions(ir::Type::List)) return false;
        own_lists_.insert(node.output());
        break;
      case Node::Cast:
      case Node::IsInstance:
      case Node::MakeTuple:
      case Node::Unpack:
      case Node::Undefined:
      case Node::Raise:
        break;
      default:
        return false;
    }
    for (const Var* output : node.outputs) {
      // A group gives copies of its lists, so a write would tell two names of one apart.
      if (node.kind != Node::MakeList && node.kind != Node::Operator &&
          output->type.mentions(ir::Type::List) && aliases_.is_written(output))
        return false;
      if (owns) own_.insert(output);
    }
    return true;
  }

  static bool is_known_operator(const Node& node) {
    if (node.variant == Node::Variant::Out || has_effect(node)) return false;
    // A plan holds floats, and converts the inputs that are not, so it has no bits to reinterpret.
    if (node.calls("view") && node.input("dtype")) return false;
    return is_layer(node) || reads_only_sizes(node) || is_arithmetic(node) ||
           (is_among(kFollowers, node) && (!node.calls("mean") || averages_pixels(node)));
  }

  void define(const Node& node) {
    defined_.insert(node.outputs.begin(), node.outputs.end());
    for (const Block* block : node.blocks) {
      defined_.insert(block->parameters.begin(), block->parameters.end());
      for (const Node* inner : block->nodes) define(*inner);
    }
  }

  void close(std::vector<Node*>& done) {
    own_lists_.clear();
    own_.clear();
    if (open_.empty()) return;
    Node* group = graph_.make_node(Node::Group, {}, open_.front()->location);
    Graph own;  // The engine's copy, with the constants that it reads.
    std::unordered_map<const Var*, Var*> in_own, in_block;
    for (const Node* node : open_) {
      for_each_use(*node, [&](Var* var) {
        if (defined_.contains(var)) return void(--uses_[var->id]);
        if (in_own.contains(var)) return;
        if (var->constant()) return own.top().nodes.push_back(own.copy_node(*var->node, in_own));
        group->inputs.push_back(var);
        in_own[var] = own.add_parameter(own.top(), var->type);
      });
    }
    Block& block = *graph_.add_block(*group);
    for (const Node* node : open_) {
      own.top().nodes.push_back(own.copy_node(*node, in_own));
      block.nodes.push_back(graph_.copy_node(*node, in_block));
      for (Var* output : node->outputs) {
        if (uses_[output->id] == 0) continue;
        own.top().results.push_back(in_own[output]);
        block.results.push_back(in_block[output]);
        group->outputs.push_back(output);
        output->node = group;
      }
    }
    group->text = "inference";
    group->native = make_engine(std::move(own));
    done.push_back(group);
    open_.clear();
    defined_.clear();
  }

  Graph& graph_;
  const Aliases aliases_;
  std::vector<uint32_t> uses_;  // Less those inside a variable's own group, once that is closed.
  std::vector<Node*> open_;
  std::unordered_set<const Var*> defined_, own_, own_lists_;  // Of the open group.
};

}  // namespace

void form_groups(Graph& graph) { Grouper(graph).group(graph.top()); }

}  // namespace rushlight::inference
