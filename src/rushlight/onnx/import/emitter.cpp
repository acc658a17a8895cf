#include "rushlight/onnx/import/emitter.h"

#include "rushlight/base/memory_budget.h"
#include "rushlight/core/access.h"
#include "rushlight/ir/evaluate.h"
#include "rushlight/ops/create/copy.ops.h"

namespace rushlight::onnx::importing {
namespace {

thread_local constinit Emitter* current = nullptr;

Symbol make_symbol(const Form& form) {
  Facts& facts = emitter().facts.emplace_back();
  static_cast<Form&>(facts) = form;
  return Symbol(&facts);
}

/// Stored tensors are slots, which move with the module.
ir::Var* tensor_var(Symbol tensor) {
  if (tensor->var != nullptr) return tensor->var;
  if (tensor->elements) {
    const Ints& elements = *tensor->elements;
    const Arg data = tensor.rank() == 0 ? Arg(elements[0]) : Arg(elements);
    ir::Var* var = builtin("tensor.from_data", {data, tensor.dtype()});
    if (tensor.rank() > 1)
      var = emitter().builder.call(
          "view", {var, emitter().builder.constant(ir::Datum::integers(*tensor->sizes))});
    return on_device(var);
  }

  if (!tensor->slot) {
    tensor->slot =
        std::make_shared<ir::Slot>("", ir::Slot::Role::Buffer, ir::Type::Tensor, tensor->data);
  }
  return emitter().builder.get(tensor->slot);
}

bool is_small_constant(Symbol tensor) {
  return !tensor || (tensor.is_constant() && tensor->data.numel() <= kMostFolded);
}

bool is_foldable(const Arg& argument) {
  switch (argument.kind) {
    case Arg::Tensor:
      return is_small_constant(argument.symbol);
    case Arg::TensorList:
      return std::ranges::all_of(*argument.tensors, is_small_constant);
    case Arg::IntList:
      return std::ranges::all_of(*argument.ints, &Int::is_constant);
    default:
      return argument.kind != Arg::Variable;
  }
}

/// With `is_folding`, tensors are constants, and are on the CPU.
ir::Var* add_argument(ir::Builder& builder, const Arg& argument, bool is_folding) {
  std::vector<ir::Var*> items;
  switch (argument.kind) {
    case Arg::Variable:
      return argument.var;
    case Arg::Tensor:
      if (!argument.symbol) return builder.constant({});
      return is_folding ? builder.constant(argument.symbol->data) : tensor_var(argument.symbol);
    case Arg::Integer:
      return builder.constant(argument.integer);
    case Arg::Real:
      return builder.constant(argument.real);
    case Arg::Bool:
      return builder.constant(argument.integer != 0);
    case Arg::Text:
      return builder.constant(argument.text);
    case Arg::Dtype:
      return builder.constant(static_cast<DType>(argument.integer));
    case Arg::Device:
      if (!is_folding && emitter().device != nullptr) return emitter().device;
      [[fallthrough]];
    case Arg::None:
    case Arg::Named:
      return builder.constant({});
    case Arg::IntList:
      for (const Int item : *argument.ints)
        items.push_back(add_argument(builder, item, is_folding));
      break;
    case Arg::TensorList:
      for (const Symbol item : *argument.tensors)
        items.push_back(add_argument(builder, item, is_folding));
      break;
  }
  return builder.tuple(std::move(items));
}

ir::Var* add_call(ir::Builder& builder, const char* op, std::span<const Arg> arguments,
                  bool is_folding) {
  std::vector<ir::Argument> vars;
  const char* keyword = "";
  for (const Arg& argument : arguments) {
    if (argument.kind == Arg::Named) {
      keyword = argument.text;
    } else {
      vars.emplace_back(add_argument(builder, argument, is_folding), std::exchange(keyword, ""));
    }
  }
  return builder.call(op, vars);
}

/// Undefined if the operator raises: it may be on a path that is never taken.
Tensor evaluate_now(const char* op, std::span<const Arg> arguments) try {
  const MemoryBudget budget(1 << 20);  // A larger result would not be kept.
  ir::Graph graph;
  ir::Builder builder(graph);
  const ir::Var* result = add_call(builder, op, arguments, true);
  std::vector<ir::Datum> values(graph.var_count());
  for (const ir::Node* node : graph.top().nodes) {
    std::vector<ir::Datum> inputs;
    for (const ir::Var* input : node->inputs) inputs.push_back(values[input->id]);
    values[node->output()->id] = ir::evaluate(*node, inputs)[0];
  }
  return values[result->id].tensor();
} catch (const Error&) {
  return {};
}

Ints read_ints(const Tensor& data) {
  const Reader reader(contiguous(to(data, DType::Int64)));
  return {reader.data<int64_t>(), reader.data<int64_t>() + data.numel()};
}

/// Appends the tensor's elements to `pool`, and gives their places there. Null if they are unknown.
Symbol enrol(Symbol tensor, Ints& pool) {
  const bool is_small = tensor && (tensor->elements || is_small_constant(tensor));
  const std::optional<Ints> elements = is_small ? known_ints(tensor) : std::nullopt;
  if (!elements || std::ssize(pool) > kMostFolded) return {};
  Ints places;
  for (const Int element : *elements) {
    places.emplace_back(std::ssize(pool));
    pool.push_back(element);
  }
  return integers(places, *tensor->sizes, DType::Int64);
}

void broadcast(Form& form, const Form& other) {
  form.is_certain &= other.is_certain;
  if (!other.sizes) form.sizes.reset();
  if (!form.sizes) return;
  Sizes& sizes = *form.sizes;
  if (sizes.size() < other.sizes->size())
    sizes.insert(sizes.begin(), other.sizes->size() - sizes.size(), 1);
  auto size = sizes.end() - std::ssize(*other.sizes);
  for (const int64_t theirs : *other.sizes) {
    if (*size == 1 || (*size == kUnknown && theirs != 1)) *size = theirs;
    ++size;
  }
}

}  // namespace

Emitter::Emitter(ir::Graph& graph) : builder(graph), is_current_(current, this) {}

Emitter& emitter() { return *current; }

Arg::Arg(Int value) : Arg(value.is_constant() ? Arg(value.value) : Arg(value.var)) {}

Arg::Arg(const Scalar& value)
    : Arg(value.is_floating()            ? Arg(value.to<double>())
          : value.dtype() == DType::Bool ? Arg(value.to<bool>())
                                         : Arg(value.to<int64_t>())) {}

Arg Arg::device() {
  Arg argument(nullptr);
  argument.kind = Device;
  return argument;
}

Arg named(const char* keyword) {
  Arg argument(keyword);
  argument.kind = Arg::Named;
  return argument;
}

ir::Var* var_of(const Arg& argument) { return add_argument(emitter().builder, argument, false); }

ir::Var* builtin(const char* name, Args arguments) {
  std::vector<ir::Var*> vars;
  for (const Arg& argument : arguments) vars.push_back(var_of(argument));
  return emitter().builder.builtin(name, std::move(vars));
}

ir::Var* on_device(ir::Var* tensor) {
  return emitter().device ? emitter().builder.call("to", {tensor, emitter().device}) : tensor;
}

Symbol variable(ir::Var* var, const Form& form) {
  const Symbol symbol = make_symbol(form);
  RL_CHECK(symbol.known_rank() <= kMaxDims, "a tensor has at most {} dimensions", kMaxDims);
  symbol->var = var;
  return symbol;
}

Symbol constant(Tensor data) {
  const Symbol symbol =
      make_symbol({data.dtype(), Sizes(data.sizes().begin(), data.sizes().end())});
  symbol->data = std::move(data);
  return symbol;
}

Symbol scalar(const Scalar& value, DType dtype) { return constant(Tensor::scalar(value, dtype)); }

Symbol integers(const Ints& values, int64_t rank, DType dtype) {
  return integers(values, Sizes(rank, std::ssize(values)), dtype);
}

Symbol integers(const Ints& values, const Sizes& sizes, DType dtype) {
  if (!std::ranges::all_of(values, &Int::is_constant)) {
    const Symbol symbol = make_symbol({dtype, sizes});
    symbol->elements = values;
    return symbol;
  }
  Tensor data = Tensor::allocate(sizes, dtype);
  std::byte* bytes = Writer(data, Writer::kFresh).data();
  for (size_t i = 0; i < values.size(); ++i)
    Scalar(values[i].value).store(dtype, bytes + i * element_size(dtype));
  return constant(std::move(data));
}

std::optional<Ints> known_ints(Symbol tensor) {
  if (!tensor->data.defined() || category(tensor.dtype()) != 1) return tensor->elements;
  return read_ints(tensor->data);
}

Symbol call(const char* op, Args arguments, const Form& form) {
  return variable(add_call(emitter().builder, op, arguments, false), form);
}

Symbol call(const char* op, Args arguments) {
  const Arg& first = *arguments.begin();
  return call(op, arguments, (first.kind == Arg::Tensor ? first.symbol : Symbol()).blurred());
}

Symbols call_for_several(const char* op, Args arguments, size_t count, const Form& form) {
  ir::Builder& builder = emitter().builder;
  Symbols results;
  for (ir::Var* var : builder.unpack(add_call(builder, op, arguments, false), count))
    results.push_back(variable(var, form));
  return results;
}

Symbol fold(const char* op, Args arguments, const Form& form) {
  if (std::ranges::all_of(arguments, is_foldable)) {
    Tensor result = evaluate_now(op, arguments);
    if (result.defined() && result.numel() <= kMostFolded) return constant(std::move(result));
  }
  return call(op, arguments, form);
}

Symbol rearrange(const char* op, Args arguments, const Form& form) {
  // The operator is run on the elements' places, and shows where each goes.
  std::vector<Arg> stand_ins = arguments;
  const bool is_list = stand_ins[0].kind == Arg::TensorList;
  Symbols places = is_list ? *stand_ins[0].tensors : Symbols{stand_ins[0].symbol};
  if (std::ranges::none_of(places, [](Symbol tensor) { return tensor->elements.has_value(); }))
    return fold(op, arguments, form);
  Ints pool, elements;
  for (Symbol& tensor : places) tensor = enrol(tensor, pool);
  stand_ins[0] = is_list ? Arg(places) : Arg(places[0]);
  const bool is_known =
      std::ranges::count(places, Symbol()) == 0 && std::ranges::all_of(stand_ins, is_foldable);
  const Tensor moved = is_known ? evaluate_now(op, stand_ins) : Tensor();
  if (!moved.defined() || moved.numel() > kMostFolded) return call(op, arguments, form);
  for (const Int place : read_ints(moved)) elements.push_back(pool[place.value]);
  return integers(elements, Sizes(moved.sizes().begin(), moved.sizes().end()), form.dtype);
}

Symbol map(const char* op, Args arguments, std::optional<DType> dtype) {
  Form form{.sizes = Sizes()};
  for (const Arg& argument : arguments) {
    if (!argument.is_tensor()) continue;
    dtype = dtype.value_or(argument.symbol.dtype());
    broadcast(form, *argument.symbol);
  }
  form.dtype = dtype.value_or(form.dtype);
  double count = 1;
  for (const int64_t size : form.sizes.value_or(Sizes())) count *= static_cast<double>(size);
  if (count <= kMostFolded && std::ranges::all_of(arguments, is_foldable))
    return fold(op, arguments, form);
  // Beside another tensor, a scalar on the CPU suits any device, and needs no slot.
  std::vector<Arg> operands = arguments;
  for (Arg& operand : operands) {
    if (operand.is_tensor() && operand.symbol.is_constant() && operand.symbol.rank() == 0)
      operand = emitter().builder.constant(operand.symbol->data);
  }
  return variable(add_call(emitter().builder, op, operands, false), form);
}

Symbol compare(const char* op, Args arguments) { return map(op, arguments, DType::Bool); }

Symbol operator+(Symbol a, Arg b) { return map("add", {a, b}); }
Symbol operator-(Symbol a, Arg b) { return map("sub", {a, b}); }
Symbol operator*(Symbol a, Arg b) { return map("mul", {a, b}); }
Symbol operator/(Symbol a, Arg b) { return map("div", {a, b}); }

}  // namespace rushlight::onnx::importing
