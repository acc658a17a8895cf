// What the importer knows about a value of the graph before it runs.
//
// Note [Free sizes]
// The dtypes and ranks of the graph's inputs are trusted, and their sizes are not: a model that was
// exported for one batch size runs with any, unless its own nodes say otherwise. A size that
// follows from an input's declaration is only *expected*. It may decide how many ints a tensor is
// unpacked into, which is checked on each run, but never stands in for the real size.
#pragma once

#include "rushlight/ir/module.h"

namespace rushlight::onnx::importing {

/// An int of the program: a constant, or a variable. Arithmetic on constants is done at once.
/// It fits two registers, which keeps the rules' code small.
struct Int {
  Int(int64_t value = 0) : value(value) {}
  Int(ir::Var* var, bool is_natural) : var(var), value(is_natural ? 0 : -1) {}

  bool is_constant() const { return var == nullptr; }
  bool is(int64_t constant) const { return is_constant() && value == constant; }
  /// Known not to be negative.
  bool is_natural() const { return value >= 0; }

  ir::Var* var = nullptr;
  int64_t value;  // Of a variable: 0, or -1 if it may be negative.
};
using Ints = std::vector<Int>;

Int operator+(Int a, Int b);
Int operator-(Int a, Int b);
Int operator*(Int a, Int b);
Int floor_divide(Int a, Int b);
Int ceil_divide(Int a, Int b);
/// Rounds towards zero, for a positive divisor.
Int truncate_divide(Int a, int64_t divisor);
Int least(Int a, Int b);
Int greatest(Int a, Int b);
Int product(const Ints& factors);
// Each is 1 or 0.
Int is_negative(Int a);
Int is_equal(Int a, Int b);

using Sizes = std::vector<int64_t>;
inline constexpr int64_t kUnknown = -1;

/// Of a tensor, or of the tensors in a sequence or an optional.
struct Form {
  DType dtype = DType::Float32;
  std::optional<Sizes> sizes;  // Nothing if the rank is unknown. Any may be kUnknown.
  bool is_certain = true;      // Or else the sizes are only expected.
  bool has_no_items = false;   // An empty sequence, whose first item will decide the rank.
};

/// With unknown sizes. A negative rank is unknown too.
Form of_rank(DType dtype, int64_t rank);
/// With the sizes that are constants.
Form shaped(DType dtype, const Ints& shape);
/// What holds for values of either form.
Form join(const Form& a, const Form& b);

struct Call;

/// It has one of `var`, `data` and `elements`. The last two reach the program only when an operator
/// takes them as a tensor.
struct Facts : Form {
  ir::Var* var = nullptr;
  Tensor data;
  std::optional<Ints> elements;  // Of a small integer tensor, row by row. Its sizes are certain.

  std::string_view name;      // Of an initialiser.
  bool is_weight = false;     // A float initialiser, which training may change.
  bool is_statistic = false;  // A weight that training is to leave alone.
  std::shared_ptr<ir::Slot> slot;

  const Call* origin = nullptr;  // The node that made it.
};

/// A handle to facts that the Emitter owns. It is null for an input that is left out.
class Symbol {
 public:
  Symbol() = default;
  explicit Symbol(Facts* facts) : facts_(facts) {}

  explicit operator bool() const { return facts_ != nullptr; }
  bool operator==(const Symbol&) const = default;
  /// Throws if it is null.
  Facts& operator*() const;
  Facts* operator->() const { return &**this; }

  DType dtype() const { return (*this)->dtype; }
  bool is_floating() const { return rushlight::is_floating(dtype()); }
  bool is_constant() const;
  /// kUnknown if it is not known.
  int64_t known_rank() const;
  /// Throws if it is not known.
  int64_t rank() const;
  /// Counted from the front. Throws if it is out of range, or if that takes an unknown rank.
  int64_t axis(int64_t given) const;
  int64_t expected_size(int64_t given_axis) const;
  /// The form with unknown sizes, and this many more dimensions.
  Form blurred(int64_t more = 0) const;
  /// The only element of a constant, or of a weight as the file has it.
  std::optional<Scalar> stored_number() const;

 private:
  Facts* facts_ = nullptr;
};
using Symbols = std::vector<Symbol>;

/// An axis of a tensor of this rank, counted from the front. Throws if it is out of range.
int64_t wrap_axis(int64_t axis, int64_t rank);

}  // namespace rushlight::onnx::importing
