// The table of rules, which say what each operator becomes in which opsets. rules/ holds the rows.
#pragma once

#include "rushlight/ir/datum.h"
#include "rushlight/onnx/export/tensors.h"

namespace rushlight {
struct Operator;
}

namespace rushlight::onnx::exporter {

struct Argument {
  ir::Datum example;            // What it is for the example inputs.
  Wire wire;                    // Of a tensor, or of a number that is computed when the model runs.
  std::vector<Argument> items;  // Of a tuple or a list.
};

/// One call to an operator. It has run on the examples, so its arguments are valid. Accessors that
/// give plain values refuse an argument that is computed when the model runs.
struct Call {
  const Operator* op;
  std::vector<Argument> arguments;
  std::vector<Tensor> results;  // Examples.
  DType operand_dtype;          // What the tensor arguments promote to.

  /// The place of a parameter, or one that `has` denies.
  size_t index(std::string_view parameter) const;
  bool has(size_t i) const { return i < arguments.size() && !arguments[i].example.is_none(); }
  /// Whether no size and no number among the arguments is dynamic.
  bool is_static() const;
  DType dtype() const { return results.at(0).dtype(); }

  /// A tensor or a number, or nothing for None.
  Wire operator[](size_t i) const;
  /// The same in the result's dtype.
  Wire in(size_t i) const { return cast((*this)[i], dtype()); }
  Wires list(size_t i) const;
  Size size(size_t i) const;
  /// One value alone is repeated `count` times.
  Sizes sizes(size_t i, size_t count = 1) const;
  Shape ints(size_t i, size_t count = 1) const;
  int64_t integer(size_t i) const { return ints(i)[0]; }
  Scalar number(size_t i) const;
  double real(size_t i) const { return number(i).to<double>(); }
  bool flag(size_t i) const { return has(i) && real(i) != 0; }
  const std::string& text(size_t i) const { return arguments.at(i).example.str(); }
  /// Of the first argument, and not negative. For `dims`, None or none means all.
  int64_t dim(size_t i) const;
  Shape dims(size_t i) const;
};

/// What a rule gives: each tensor of the result. An operator that writes gives the new values.
struct Results : Wires {
  Results(Wire one) : Wires{one} {}
  Results(Wires several) : Wires(std::move(several)) {}
  Results(std::initializer_list<Wire> several) : Wires(several) {}
};

using Lowering = Results (*)(const Call& c);

/// As `Rule::since`, for one form of an operator whose other forms have a rule.
inline constexpr int kNever = 1000;

struct Rule {
  constexpr Rule(const char* names, int since, Lowering lower, const char* limits = "")
      : names(names), since(since), lower(lower), limits(limits) {}
  /// See Note [Formulas]. An empty one means that of the operator's declaration.
  constexpr Rule(const char* names, int since, const char* formula,
                 const char* integer_formula = nullptr, const char* limits = "")
      : names(names),
        since(since),
        limits(limits),
        formula(formula),
        integer_formula(integer_formula) {}

  /// Separated by spaces. "max" serves each form that has no rule of its own, such as "max.dim",
  /// and "scatter" serves "scatter_".
  const char* names;
  /// It serves the opsets from this one, until a later rule for the operator takes over.
  int since;
  Lowering lower = nullptr;
  const char* limits;  // What it refuses all the same, for the documentation.
  const char *formula = nullptr, *integer_formula = nullptr;
};

std::span<const Rule> composite_rules(), image_rules(), index_rules(), layer_rules(),
    pointwise_rules(), pooling_rules(), reduction_rules(), sequence_rules(), shape_rules();

/// Null if no rule serves the operator in this opset.
const Rule* find_rule(const Operator& op, int64_t opset);

/// Refuses if there is no rule.
Wires apply_rule(const Call& call);
/// Of a rule that has a formula. The operands have one dtype.
Wire apply_formula(const Rule& rule, const Operator& op, const Wires& operands);

/// Exports the operators that a composite calls. It must not read their values, nor let a size
/// decide a value.
Results parts(const Call& c);
/// The same for a composite that reads sizes. It refuses dynamic ones.
Results static_parts(const Call& c);

/// Uniform in [0, 1), or standard normal: `op` is RandomUniform or RandomNormal.
Wire draw(const char* op, const Sizes& sizes, DType dtype);
Wire dropout(Wire x, double p, const Sizes& mask_sizes);
Wire linear(Wire x, Wire weight, Wire bias);

}  // namespace rushlight::onnx::exporter
