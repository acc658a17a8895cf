// Appends operators to the program, and keeps track of what is known about their results.
#pragma once

#include "rushlight/base/scoped_value.h"
#include "rushlight/ir/builder.h"
#include "rushlight/onnx/import/symbol.h"

namespace rushlight::onnx::importing {

/// Constants of up to this many elements are computed at import. Freezing does the rest.
inline constexpr int64_t kMostFolded = 256;

/// While one lives, it is where this thread's symbols and nodes go, so that rules read as formulas.
class Emitter {
 public:
  explicit Emitter(ir::Graph& graph);

  ir::Builder builder;
  ir::Var* device = nullptr;  // For new tensors. Null means the CPU.
  std::deque<Facts> facts;    // In the order in which they were made.

 private:
  ScopedValue<Emitter*> is_current_;
};

Emitter& emitter();

/// An argument of an operator or a builtin. It borrows its text or list. Rules make hundreds, so
/// their code is as small as this is.
struct Arg {
  enum Kind : uint8_t {
    None,
    Variable,
    Tensor,
    Integer,
    Real,
    Bool,
    Text,
    Dtype,
    Device,
    IntList,
    TensorList,
    Named
  };

  Arg(std::nullptr_t) : kind(None) {}
  Arg(Symbol tensor) : kind(Tensor), symbol(tensor) {}  // A null one is None.
  Arg(Int value);
  Arg(ir::Var* var) : kind(Variable), var(var) {}
  Arg(int value) : kind(Integer), integer(value) {}
  Arg(int64_t value) : kind(Integer), integer(value) {}
  Arg(double value) : kind(Real), real(value) {}
  Arg(bool value) : kind(Bool), integer(value) {}
  Arg(const Scalar& value);
  Arg(const char* text) : kind(Text), text(text) {}
  Arg(DType dtype) : kind(Dtype), integer(static_cast<int64_t>(dtype)) {}
  Arg(const Ints& values) : kind(IntList), ints(&values) {}
  Arg(const Symbols& tensors) : kind(TensorList), tensors(&tensors) {}
  /// Where the program's inputs are.
  static Arg device();

  bool is_tensor() const { return kind == Tensor && symbol; }

  Kind kind;
  union {
    int64_t integer = 0;
    double real;
    Symbol symbol;
    const char* text;
    ir::Var* var;
    const Ints* ints;
    const Symbols* tensors;
  };
};
/// Stands before an operator's argument, and gives it a keyword.
Arg named(const char* keyword);
using Args = std::initializer_list<Arg>;

/// A variable for the argument, in the current block.
ir::Var* var_of(const Arg& argument);
ir::Var* builtin(const char* name, Args arguments);
/// Moves a tensor that a builtin has made to where the inputs are.
ir::Var* on_device(ir::Var* tensor);

Symbol variable(ir::Var* var, const Form& form);
Symbol constant(Tensor data);
Symbol scalar(const Scalar& value, DType dtype);
/// A vector, or with rank 0 a scalar.
Symbol integers(const Ints& values, int64_t rank = 1, DType dtype = DType::Int64);
Symbol integers(const Ints& values, const Sizes& sizes, DType dtype);
/// An integer tensor's elements, row by row, if no tensor has to be read for them.
std::optional<Ints> known_ints(Symbol tensor);

/// An operator whose result the caller describes.
Symbol call(const char* op, Args arguments, const Form& form);
/// One whose result has the rank and the dtype of the first argument.
Symbol call(const char* op, Args arguments);
/// One with a tuple or a list of `count` results.
Symbols call_for_several(const char* op, Args arguments, size_t count, const Form& form);
/// As `call`, but small constants are computed at once. The result must not be vastly larger.
Symbol fold(const char* op, Args arguments, const Form& form);
/// As `fold`, for an operator that only moves the elements of its first argument, a tensor or a
/// list. Where those are known as ints, it adds nothing to the program.
Symbol rearrange(const char* op, Args arguments, const Form& form);
/// An elementwise operator. Its result has the dtype of the first tensor, unless one is given.
Symbol map(const char* op, Args arguments, std::optional<DType> dtype = {});
/// One that gives bools.
Symbol compare(const char* op, Args arguments);

Symbol operator+(Symbol a, Arg b);
Symbol operator-(Symbol a, Arg b);
Symbol operator*(Symbol a, Arg b);
Symbol operator/(Symbol a, Arg b);

}  // namespace rushlight::onnx::importing
