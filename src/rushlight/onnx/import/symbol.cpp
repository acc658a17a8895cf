#include "rushlight/onnx/import/symbol.h"

#include "rushlight/onnx/import/emitter.h"

namespace rushlight::onnx::importing {
namespace {

Int compute(const char* name, Int a, Int b, bool is_natural) {
  return {builtin(name, {a, b}), is_natural};
}

bool are_constant(Int a, Int b) { return a.is_constant() && b.is_constant(); }
bool are_natural(Int a, Int b) { return a.is_natural() && b.is_natural(); }

/// Two questions about one size count as the same variable.
bool are_same(Int a, Int b) {
  if (a.is_constant() || b.is_constant()) return b.is_constant() && a.is(b.value);
  const ir::Node *first = a.var->node, *second = b.var->node;
  if (a.var == b.var) return true;
  if (!first || !second || !first->calls("tensor.size") || !second->calls("tensor.size"))
    return false;
  const ir::Datum *axis = first->inputs[1]->constant(), *other = second->inputs[1]->constant();
  return first->inputs[0] == second->inputs[0] && axis && other && axis->is_same(*other);
}

}  // namespace

Int operator+(Int a, Int b) {
  if (are_constant(a, b)) return a.value + b.value;
  return a.is(0) ? b : b.is(0) ? a : compute("number.add", a, b, are_natural(a, b));
}

Int operator-(Int a, Int b) {
  if (are_constant(a, b)) return a.value - b.value;
  return b.is(0) ? a : are_same(a, b) ? 0 : compute("number.sub", a, b, false);
}

Int operator*(Int a, Int b) {
  if (are_constant(a, b) || a.is(0) || b.is(0)) return a.value * b.value;
  return a.is(1) ? b : b.is(1) ? a : compute("number.mul", a, b, are_natural(a, b));
}

Int floor_divide(Int a, Int b) {
  RL_CHECK(!b.is(0), "it divides a size by zero");
  if (b.is(1) || b.is(-1)) return a * b;
  if (!are_constant(a, b)) return compute("number.floordiv", a, b, are_natural(a, b));
  return a.value / b.value - (a.value % b.value != 0 && (a.value < 0) != (b.value < 0) ? 1 : 0);
}

Int ceil_divide(Int a, Int b) {
  return b.is_constant() && b.value > 0 ? floor_divide(a + (b - 1), b) : 0 - floor_divide(0 - a, b);
}

Int truncate_divide(Int a, int64_t divisor) {
  return floor_divide(a + is_negative(a) * (divisor - 1), divisor);
}

Int least(Int a, Int b) {
  if (are_constant(a, b)) return std::min(a.value, b.value);
  if (a.is_natural() && b.is_constant() && b.value <= 0) return b;
  return compute("seq.min", a, b, are_natural(a, b));
}

Int greatest(Int a, Int b) {
  if (are_constant(a, b)) return std::max(a.value, b.value);
  if (a.is_natural() && b.is_constant() && b.value <= 0) return a;
  return compute("seq.max", a, b, a.is_natural() || b.is_natural());
}

Int product(const Ints& factors) {
  Int result = 1;
  for (const Int factor : factors) result = result * factor;
  return result;
}

Int is_negative(Int a) { return 0 - least(greatest(a, -1), 0); }

Int is_equal(Int a, Int b) {
  if (are_same(a, b)) return 1;
  if ((a.is_natural() && b.is_constant() && b.value < 0) || are_constant(a, b)) return 0;
  const Int sign = least(greatest(a - b, -1), 1);
  return 1 - sign * sign;
}

Form of_rank(DType dtype, int64_t rank) {
  RL_CHECK(rank <= kMaxDims, "a tensor has at most {} dimensions, not {}", kMaxDims, rank);
  return rank < 0 ? Form{dtype} : Form{dtype, Sizes(rank, kUnknown)};
}

Form shaped(DType dtype, const Ints& shape) {
  Form form = of_rank(dtype, std::ssize(shape));
  for (size_t d = 0; d < shape.size(); ++d)
    if (shape[d].is_constant() && shape[d].is_natural()) (*form.sizes)[d] = shape[d].value;
  return form;
}

Form join(const Form& a, const Form& b) {
  RL_CHECK(a.dtype == b.dtype, "one value may be {} or {}", a.dtype, b.dtype);
  if (a.has_no_items || b.has_no_items) return a.has_no_items ? b : a;
  if (!a.sizes || !b.sizes || a.sizes->size() != b.sizes->size()) return {a.dtype};
  Form joined{a.dtype, a.sizes, a.is_certain && b.is_certain};
  for (size_t d = 0; d < a.sizes->size(); ++d)
    if ((*a.sizes)[d] != (*b.sizes)[d]) (*joined.sizes)[d] = kUnknown;
  return joined;
}

int64_t wrap_axis(int64_t axis, int64_t rank) {
  RL_CHECK(axis >= -rank && axis < rank, "axis {} is out of range for {} dimensions", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Facts& Symbol::operator*() const {
  RL_CHECK(facts_ != nullptr, "an input that it needs is missing");
  return *facts_;
}

bool Symbol::is_constant() const { return (*this)->data.defined() && !facts_->is_weight; }

int64_t Symbol::known_rank() const {
  return (*this)->sizes ? std::ssize(*facts_->sizes) : kUnknown;
}

int64_t Symbol::rank() const {
  RL_CHECK_AS(NotImplemented, known_rank() != kUnknown,
              "the rank of an input is not known before the model runs; ONNX's shape inference "
              "may add it to the file");
  return known_rank();
}

int64_t Symbol::axis(int64_t given) const {
  return wrap_axis(given, given >= 0 && known_rank() == kUnknown ? kMaxDims : rank());
}

int64_t Symbol::expected_size(int64_t given_axis) const {
  return known_rank() == kUnknown ? kUnknown : (*facts_->sizes)[axis(given_axis)];
}

Form Symbol::blurred(int64_t more) const {
  return of_rank(dtype(), known_rank() == kUnknown ? kUnknown : known_rank() + more);
}

std::optional<Scalar> Symbol::stored_number() const {
  if (!(*this)->data.defined() || facts_->data.numel() != 1) return {};
  return facts_->data.item();
}

}  // namespace rushlight::onnx::importing
