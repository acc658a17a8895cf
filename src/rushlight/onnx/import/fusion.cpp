// Exporters spell many operators out in several nodes. This finds those forms again, looking back
// from their last node. What the earlier nodes added to the program is then unused, and is dropped.
#include <cmath>
#include <numbers>

#include "rushlight/onnx/import/call.h"

namespace rushlight::onnx::importing {
namespace {

struct NamedNumber {
  std::string_view name;
  double value;
};

constexpr NamedNumber kNumbers[] = {
    {"zero", 0},
    {"half", 0.5},
    {"one", 1},
    {"two", 2},
    {"three", 3},
    {"root_two", std::numbers::sqrt2},
    {"root_half", 1 / std::numbers::sqrt2},
    {"root_two_over_pi", std::numbers::sqrt2* std::numbers::inv_sqrtpi},
    {"cubic_factor", 0.044715},
};

bool is_last_axis(Symbol x, int64_t axis) {
  return axis == -1 || (axis >= 0 && axis == x.known_rank() - 1);
}

/// The node's operator, as patterns name it. Attributes that they rely on are checked here.
std::string_view kind_of(const Call& node) {
  const std::string& op_type = node.node.op_type;
  if (op_type == "ReduceMean") {
    const std::optional<Ints> axes =
        node.optional(1) ? known_ints(node[1]) : to_ints(node.list("axes"));
    const bool is_row = axes && axes->size() == 1 && (*axes)[0].is_constant() &&
                        is_last_axis(node[0], (*axes)[0].value) && node.flag("keepdims", true);
    return is_row ? "RowMean" : "";
  }
  if (op_type == "Softmax")
    return is_last_axis(node[0], node.integer("axis", node.opset < 13 ? 1 : -1)) ? "RowSoftmax"
                                                                                 : "";
  if (op_type == "HardSigmoid" && !is_standard_hard_sigmoid(node)) return "";
  if (op_type == "Shape" && !node.attributes.empty()) return "";
  return node.flag("broadcast") ? "" : std::string_view(op_type);
}

/// Fits values to a pattern such as "Mul(Sigmoid(x),x)". A letter stands for any value, the same
/// each time, and "y:Op(...)" names a result. A word is a number. Add and Mul take either order;
/// a choice is not revised later, so the operand with more structure comes first.
class Match {
 public:
  bool node(std::string_view pattern, const Call& call) {
    const size_t open = pattern.find('(');
    const std::string_view kind = pattern.substr(0, open);
    if (kind != kind_of(call)) return false;
    const std::string_view operands = pattern.substr(open + 1, pattern.size() - open - 2);
    const Match before = *this;
    if (inputs(operands, call, 0)) return true;
    *this = before;
    return (kind == "Add" || kind == "Mul") && inputs(operands, call, 1);
  }

  bool value(std::string_view pattern, Symbol symbol) {
    if (!symbol) return false;
    if (pattern.size() == 1 || pattern[1] == ':') {
      Symbol& bound = letters_[pattern[0] - 'a'];
      if (bound && bound != symbol) return false;
      bound = symbol;
      return pattern.size() == 1 || value(pattern.substr(2), symbol);
    }
    if (pattern.back() == ')') return symbol->origin && node(pattern, *symbol->origin);
    const double wanted = std::ranges::find(kNumbers, pattern, &NamedNumber::name)->value;
    const double tolerance = symbol.dtype() == DType::Float64   ? 1e-15
                             : symbol.dtype() == DType::Float32 ? 2e-7
                                                                : 4e-3;
    const std::optional<double> given = number(symbol);
    return given && std::abs(*given - wanted) <= tolerance * wanted;
  }

  /// A stored scalar. One with dimensions could change a result's rank.
  static std::optional<double> number(Symbol symbol) {
    const std::optional<Scalar> stored = symbol.stored_number();
    return stored && symbol.rank() == 0 ? std::optional(stored->to<double>()) : std::nullopt;
  }

  /// Null if the pattern has no such letter.
  Symbol operator[](char letter) const { return letters_[letter - 'a']; }

 private:
  bool inputs(std::string_view patterns, const Call& call, size_t swap) {
    size_t start = 0, index = 0;
    for (size_t at = 0, depth = 0; at <= patterns.size(); ++at) {
      const char letter = at < patterns.size() ? patterns[at] : ',';
      depth += letter == '(' ? 1 : letter == ')' ? -1 : 0;
      if (letter != ',' || depth > 0) continue;
      if (!value(patterns.substr(start, at - start), call.optional(index++ ^ swap))) return false;
      start = at + 1;
    }
    return true;
  }

  Symbol letters_[26];
};

/// Whether one of the patterns fits; if so, `match` has its letters.
bool fits(Match& match, Symbol symbol, std::initializer_list<const char*> patterns) {
  return std::ranges::any_of(
      patterns, [&](const char* pattern) { return (match = Match()).value(pattern, symbol); });
}

/// `x` times `g`, halved, where `g` is one plus an error function or its approximation.
Symbol gelu(const Match& outer) {
  for (const bool is_swapped : {false, true}) {
    const Symbol x = outer[is_swapped ? 'g' : 'x'], gate = outer[is_swapped ? 'x' : 'g'];
    const auto is_gate = [&](std::initializer_list<const char*> patterns) {
      Match match;
      return fits(match, gate, patterns) && match['x'] == x;
    };
    if (is_gate({"Add(Erf(Div(x,root_two)),one)", "Add(Erf(Mul(x,root_half)),one)"}))
      return map("gelu", {x});
    if (is_gate({"Add(Tanh(Mul(Add(Mul(Pow(x,three),cubic_factor),x),root_two_over_pi)),one)",
                 "Add(Tanh(Mul(Add(Mul(Mul(Mul(x,x),x),cubic_factor),x),root_two_over_pi)),one)"}))
      return map("gelu", {x, named("approximate"), "tanh"});
  }
  return {};
}

/// `c` over the root of `v`, times `w` and plus `b` if there are such. It is a layer norm if `c` is
/// a row less its mean, and `v` is that row's variance plus a number.
Symbol layer_norm(const Match& outer) {
  Match centred, variance, again;
  // Some exporters subtract the mean once for each use.
  if (!fits(centred, outer['c'], {"Sub(x,RowMean(x))"}) ||
      !fits(variance, outer['v'], {"Add(RowMean(Pow(c,two)),e)", "Add(RowMean(Mul(c,c)),e)"}) ||
      !fits(again, variance['c'], {"Sub(x,RowMean(x))"}) || again['x'] != centred['x'])
    return {};
  const std::optional<double> epsilon = Match::number(variance['e']);
  return epsilon ? normalize_last(centred['x'], 1, outer['w'], outer['b'], *epsilon) : Symbol();
}

Symbol linear(const Match& match) {
  const Symbol weight = match['w'], bias = match['b'];
  const bool is_layer = weight->data.defined() && weight.rank() == 2 && bias->data.defined() &&
                        bias->sizes == Sizes{weight.expected_size(1)};
  return is_layer ? multiply_matrices(match['x'], weight, bias) : Symbol();
}

/// The flat tensor that holds a factor for each channel of `x`, or null.
Symbol per_channel(Symbol values, Symbol x) {
  if (!values->is_certain || values.known_rank() != x.known_rank() - 1 || values.rank() < 1)
    return {};
  const Sizes& lengths = *values->sizes;
  const bool is_column = lengths[0] > 1 && std::ranges::count(lengths, 1) == values.rank() - 1;
  return is_column ? flatten(values) : Symbol();
}

/// An instance norm of the groups, between two reshapes.
Symbol group_norm(const Match& match) {
  const std::optional<Ints> shape = known_ints(match['s']);
  const auto is_all = [](Symbol values, double wanted) {
    return values.is_constant() && values->data.numel() <= kMostFolded &&
           reduce("all", compare("eq", {values, wanted}), {}, false)->data.item<bool>();
  };
  if (!shape || shape->size() != 3 || !(*shape)[0].is(0) || !(*shape)[2].is(-1) ||
      (*shape)[1].value <= 0 || !is_all(match['o'], 1) || !is_all(match['z'], 0))
    return {};
  const Symbol x = match['x'], weight = per_channel(match['w'], x),
               bias = per_channel(match['b'], x);
  if (!weight || !bias) return {};
  return call("group_norm",
              {x, (*shape)[1], weight, bias, match['i']->origin->real("epsilon", 1e-5)}, *x);
}

/// Takes a constant factor or divisor off a value, and puts it into `scale`.
Symbol unscale(Symbol value, double& scale) {
  Match match;
  if (!fits(match, value, {"Div(a,b)", "Mul(a,b)"})) return value;
  const bool divides = value->origin->node.op_type == "Div";
  for (const bool is_swapped : {false, true}) {
    const Symbol factor = match[is_swapped ? 'a' : 'b'], rest = match[is_swapped ? 'b' : 'a'];
    if ((is_swapped && divides) || !factor.is_constant() || !factor.stored_number() ||
        factor.rank() > rest.known_rank())
      continue;
    const auto number = factor->data.item<double>();
    scale *= divides ? 1 / number : number;
    return rest;
  }
  return value;
}

/// Whether PyTorch's exporter has multiplied `q` and `k` each by the root of the default scale.
bool has_default_scale(Match& match, Symbol product) {
  Match root;
  if (!fits(match, product, {"MatMul(Mul(q,Sqrt(r)),Mul(k,Sqrt(r)))"}) ||
      !fits(root, match['r'], {"Div(u,Sqrt(Cast(n)))"}) || !root['n']->elements)
    return false;
  const Ints& width = *root['n']->elements;
  return root['u'].is_constant() && root['u'].stored_number() && root['u']->data.item().equals(1) &&
         width.size() == 1 && is_equal(width[0], size(match['q'], -1)).is(1);
}

/// Undoes the swap of the last two axes, within the Transpose that made it if there is one.
Symbol as_rows(Symbol columns) {
  Match match;
  Sizes order = fits(match, columns, {"Transpose(x)"}) ? columns->origin->list("perm") : Sizes();
  if (order.size() < 2) return transpose(columns, -2, -1);
  std::swap(order.back(), order.end()[-2]);
  return permute(match['x'], order);
}

/// `s` is the scores: a product that may be scaled, and may have a mask added.
Symbol attention(const Match& outer) {
  const Symbol scores = outer['s'], values = outer['v'];
  Match sum;
  const bool is_masked = fits(sum, scores, {"Add(a,b)"});
  for (const bool is_swapped : {false, true}) {
    double scale = 1;
    const Symbol product = unscale(is_masked ? sum[is_swapped ? 'b' : 'a'] : scores, scale),
                 mask = is_masked ? sum[is_swapped ? 'a' : 'b'] : Symbol();
    Match match;
    const bool is_default = scale == 1 && has_default_scale(match, product);
    if (!is_default && !fits(match, product, {"MatMul(q,k)"})) continue;
    const Symbol queries = is_default ? match['q'] : unscale(match['q'], scale),
                 keys = is_default ? match['k'] : unscale(match['k'], scale);
    const int64_t rank = queries.known_rank();
    if (rank < 3 || keys.known_rank() != rank || values.known_rank() != rank ||
        (mask && (!mask->sizes || mask.rank() > rank)))
      return {};
    return call("scaled_dot_product_attention",
                {queries, as_rows(keys), values, mask, named("scale"),
                 is_default ? Arg(nullptr) : Arg(scale)});
  }
  return {};
}

struct Fusion {
  const char* pattern;
  Symbol (*build)(const Match& match);  // It may still decline, by giving null.
};

// clang-format off
constexpr Fusion kFusions[] = {
    {"Mul(Sigmoid(x),x)", [](const Match& match) { return map("silu", {match['x']}); }},
    {"Mul(HardSigmoid(x),x)", [](const Match& match) { return map("hardswish", {match['x']}); }},
    {"Mul(Tanh(Softplus(x)),x)", [](const Match& match) { return map("mish", {match['x']}); }},
    {"Mul(Mul(x,g),half)", gelu},
    {"Mul(Mul(x,half),g)", gelu},
    {"Add(Mul(Div(c,Sqrt(v)),w),b)", layer_norm},
    {"Mul(Div(c,Sqrt(v)),w)", layer_norm},
    {"Div(c,Sqrt(v))", layer_norm},
    {"Add(MatMul(x,w),b)", linear},
    {"Add(Mul(Reshape(i:InstanceNormalization(Reshape(x,s),o,z),Shape(x)),w),b)", group_norm},
    {"MatMul(RowSoftmax(s),v)", attention},
    {"MatMul(Where(IsNaN(p:RowSoftmax(s)),zero,p),v)", attention},
};
// clang-format on

}  // namespace

Symbol try_fusion(const Call& node) {
  if (!node.optional(0) || !node[0].is_floating()) return {};
  for (const Fusion& fusion : kFusions) {
    Match match;
    if (!match.node(fusion.pattern, node)) continue;
    if (const Symbol result = fusion.build(match)) return result;
  }
  return {};
}

}  // namespace rushlight::onnx::importing
