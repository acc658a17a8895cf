#include "rushlight/onnx/import/reader.h"

#include <charconv>
#include <protozero/pbf_reader.hpp>

#include "rushlight/base/scoped_value.h"
#include "rushlight/core/access.h"
#include "rushlight/onnx/fields.h"
#include "rushlight/onnx/import/data_files.h"

namespace rushlight::onnx {
namespace {

constexpr int kMaxDepth = 32;  // Of graphs in attributes, and of types in types.

/// The fields of one message. protozero only asserts that a field has the encoding it is read as.
class Fields {
  using Wire = protozero::pbf_wire_type;

 public:
  explicit Fields(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  /// Moves to the next field, if there is one. A field that was not read is skipped.
  bool next() {
    if (std::exchange(is_unread_, true)) reader_.skip();
    number_ = reader_.next() ? reader_.tag() : 0;
    return number_ != 0;
  }
  bool is(uint32_t number) const { return number_ == number; }

  int64_t integer() { return take(Wire::varint).get_int64(); }
  std::string_view bytes() {
    const protozero::data_view view = take(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  // A repeated field may come packed, or one item at a time.
  void append(std::vector<int64_t>& values) {
    if (!is_packed()) return values.push_back(integer());
    for (const int64_t value : take(Wire::length_delimited).get_packed_int64())
      values.push_back(value);
  }
  template <std::floating_point Real>
  void append(std::vector<Real>& values) {
    if (!is_packed()) {
      return values.push_back(sizeof(Real) == 4 ? take(Wire::fixed32).get_float()
                                                : take(Wire::fixed64).get_double());
    }
    const std::string_view packed = bytes();
    RL_CHECK(packed.size() % sizeof(Real) == 0, "it is damaged: a list of numbers is cut short");
    const size_t count = values.size();
    values.resize(count + packed.size() / sizeof(Real));
    packed.copy(reinterpret_cast<char*>(values.data() + count), packed.size());
  }

 private:
  bool is_packed() const { return reader_.wire_type() == Wire::length_delimited; }

  protozero::pbf_reader& take(Wire wire) {
    RL_CHECK(reader_.wire_type() == wire,
             "it is damaged, or is no ONNX model: field {} has the wrong encoding", number_);
    is_unread_ = false;
    return reader_;
  }

  protozero::pbf_reader reader_;
  uint32_t number_ = 0;
  bool is_unread_ = false;
};

/// A TensorProto's fields, before they are checked against each other.
struct StoredTensor {
  std::vector<int64_t> sizes, integers;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::optional<std::string_view> raw;
  bool is_external = false;
  std::string location;
  int64_t offset = 0, length = -1;
};

int64_t parse_count(std::string_view text) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  RL_CHECK(error == std::errc() && end == text.data() + text.size() && count >= 0,
           "it is damaged: '{}' is no offset or length of external data", text);
  return count;
}

void read_external_entry(std::string_view bytes, StoredTensor& stored) {
  std::string_view key, value;
  for (Fields fields(bytes); fields.next();) {
    if (fields.is(field::entry::kKey)) key = fields.bytes();
    if (fields.is(field::entry::kValue)) value = fields.bytes();
  }
  if (key == "location") stored.location = value;
  if (key == "offset") stored.offset = parse_count(value);
  if (key == "length") stored.length = parse_count(value);
}

template <class T>
std::string_view bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// The elements of a tensor that is inside the model, which may be kept in `narrowed`.
std::string_view inline_bytes(const StoredTensor& stored, DType dtype, std::string& narrowed) {
  if (stored.raw) return *stored.raw;
  if (dtype == DType::Float32) return bytes_of(stored.floats);
  if (dtype == DType::Float64) return bytes_of(stored.doubles);
  // The rest, 16-bit floats too, are the low bytes of integers.
  for (const int64_t& value : stored.integers)
    narrowed.append(reinterpret_cast<const char*>(&value), element_size(dtype));
  return narrowed;
}

Tensor load_tensor(const StoredTensor& stored, DType dtype, DataFiles* files) {
  const int64_t count = checked_numel(stored.sizes);
  int64_t length = 0;
  RL_CHECK(!__builtin_mul_overflow(count, element_size(dtype), &length), "it is too large");
  std::string narrowed;
  const std::string_view bytes = inline_bytes(stored, dtype, narrowed);
  const int64_t given = !stored.is_external ? std::ssize(bytes)
                        : stored.length < 0 ? length
                                            : stored.length;
  RL_CHECK(given == length, "it is damaged: {} {} takes {} bytes, but there are {}", dtype,
           IntArray(stored.sizes), length, given);

  Tensor tensor;
  const auto allocate = [&] {
    tensor = Tensor::allocate(stored.sizes, dtype);
    return Writer(tensor, Writer::kFresh).data<char>();
  };
  if (stored.is_external) {
    RL_CHECK(files != nullptr, "a model that is loaded from memory has no folder to hold it");
    const InputFile file = files->open(stored.location, stored.offset, length);
    file.read(stored.offset, length, allocate());
  } else {
    bytes.copy(allocate(), length);
  }
  if (dtype == DType::Bool) {
    const Writer writer(tensor);
    for (uint8_t& byte : std::span(writer.data<uint8_t>(), count)) byte = byte != 0 ? 1 : 0;
  }
  return tensor;
}

Dimension read_dimension(std::string_view bytes) {
  Dimension dimension;
  for (Fields fields(bytes); fields.next();) {
    if (fields.is(field::dimension::kSize))
      dimension.size = std::max<int64_t>(fields.integer(), -1);
    if (fields.is(field::dimension::kName)) dimension.name = fields.bytes();
  }
  return dimension;
}

void read_tensor_type(std::string_view bytes, ValueInfo& info) {
  for (Fields fields(bytes); fields.next();) {
    if (fields.is(field::tensor_type::kElementType)) info.element_type = fields.integer();
    if (!fields.is(field::tensor_type::kShape)) continue;
    info.shape.emplace();
    for (Fields shape(fields.bytes()); shape.next();)
      if (shape.is(field::shape::kDim)) info.shape->push_back(read_dimension(shape.bytes()));
  }
}

void read_type(std::string_view bytes, ValueInfo& info) {
  using namespace field::type;
  using enum ValueInfo::Wrapper;
  RL_CHECK(info.wrappers.size() < kMaxDepth, "its types nest too deeply");
  for (Fields fields(bytes); fields.next();) {
    if (fields.is(kTensor)) read_tensor_type(fields.bytes(), info);
    if (fields.is(kMap) || fields.is(kOpaque) || fields.is(kSparseTensor))
      info.wrappers.push_back(Other);
    if (!fields.is(kSequence) && !fields.is(kOptional)) continue;
    info.wrappers.push_back(fields.is(kSequence) ? Sequence : Optional);
    for (Fields wrapper(fields.bytes()); wrapper.next();)
      if (wrapper.is(field::tensor_type::kElementType)) read_type(wrapper.bytes(), info);
  }
}

ValueInfo read_value_info(std::string_view bytes) {
  ValueInfo info;
  for (Fields fields(bytes); fields.next();) {
    if (fields.is(field::value_info::kName)) info.name = fields.bytes();
    if (fields.is(field::value_info::kType)) read_type(fields.bytes(), info);
  }
  return info;
}

std::string read_domain(Fields& fields) {
  const std::string_view domain = fields.bytes();
  return std::string(domain == "ai.onnx" ? "" : domain);
}

void read_opset(std::string_view bytes, Opsets& opsets) {
  std::string domain;
  int64_t version = 0;
  for (Fields fields(bytes); fields.next();) {
    if (fields.is(field::opset::kDomain)) domain = read_domain(fields);
    if (fields.is(field::opset::kVersion)) version = fields.integer();
  }
  opsets[domain] = std::max(opsets[domain], version);
}

/// Reads the messages that may hold tensors or graphs.
class ModelReader {
 public:
  explicit ModelReader(DataFiles* files) : files_(files) {}

  Model model(std::string_view bytes) try {
    using namespace field::model;
    Model model;
    bool has_graph = false;
    for (Fields fields(bytes); fields.next();) {
      if (fields.is(kIrVersion)) model.ir_version = fields.integer();
      if (fields.is(kProducerName)) model.producer_name = fields.bytes();
      if (fields.is(kProducerVersion)) model.producer_version = fields.bytes();
      if (fields.is(kOpsetImport)) read_opset(fields.bytes(), model.opsets);
      if (fields.is(kFunctions)) model.functions.push_back(function(fields.bytes()));
      if (fields.is(kGraph)) model.graph = graph(fields.bytes());
      has_graph |= fields.is(kGraph);
    }
    RL_CHECK(has_graph && !model.opsets.empty(), "it is damaged, or is no ONNX model: it has no {}",
             has_graph ? "opset" : "graph");
    return model;
  } catch (const protozero::end_of_buffer_exception&) {
    fail(ErrorKind::Runtime,
         "it is cut short or damaged: a field runs past the end of its message");
  } catch (const protozero::exception& error) {
    fail(ErrorKind::Runtime, "it is damaged, or is no ONNX model: {}", error.what());
  }

 private:
  Graph graph(std::string_view bytes) {
    using namespace field::graph;
    const ScopedValue deeper(depth_, depth_ + 1);
    RL_CHECK(depth_ <= kMaxDepth, "its graphs nest more than {} deep", kMaxDepth);
    Graph graph;
    for (Fields fields(bytes); fields.next();) {
      if (fields.is(kNode)) graph.nodes.push_back(node(fields.bytes()));
      if (fields.is(kName)) graph.name = fields.bytes();
      if (fields.is(kInitializer)) graph.initializers.push_back(tensor(fields.bytes()));
      if (fields.is(kInput)) graph.inputs.push_back(read_value_info(fields.bytes()));
      if (fields.is(kOutput)) graph.outputs.push_back(read_value_info(fields.bytes()));
      if (fields.is(kValueInfo)) graph.value_infos.push_back(read_value_info(fields.bytes()));
      RL_CHECK_AS(NotImplemented, !fields.is(kSparseInitializer),
                  "sparse initialisers are not supported");
    }
    return graph;
  }

  Function function(std::string_view bytes) {
    using namespace field::function;
    Function function;
    for (Fields fields(bytes); fields.next();) {
      if (fields.is(kName)) function.name = fields.bytes();
      if (fields.is(kDomain)) function.domain = read_domain(fields);
      if (fields.is(kOverload)) function.overload = fields.bytes();
      if (fields.is(kInput)) function.inputs.emplace_back(fields.bytes());
      if (fields.is(kOutput)) function.outputs.emplace_back(fields.bytes());
      if (fields.is(kAttributeProto)) function.defaults.push_back(attribute(fields.bytes()));
      if (fields.is(kNode)) function.nodes.push_back(node(fields.bytes()));
      if (fields.is(kOpsetImport)) read_opset(fields.bytes(), function.opsets);
    }
    return function;
  }

  Node node(std::string_view bytes) {
    using namespace field::node;
    Node node;
    for (Fields fields(bytes); fields.next();) {
      if (fields.is(kInput)) node.inputs.emplace_back(fields.bytes());
      if (fields.is(kOutput)) node.outputs.emplace_back(fields.bytes());
      if (fields.is(kName)) node.name = fields.bytes();
      if (fields.is(kOpType)) node.op_type = fields.bytes();
      if (fields.is(kAttribute)) node.attributes.push_back(attribute(fields.bytes()));
      if (fields.is(kDomain)) node.domain = read_domain(fields);
      if (fields.is(kOverload)) node.overload = fields.bytes();
    }
    return node;
  }

  Attribute attribute(std::string_view bytes) {
    using namespace field::attribute;
    Attribute attribute;
    for (Fields fields(bytes); fields.next();) {
      if (fields.is(kName)) attribute.name = fields.bytes();
      if (fields.is(kKind)) attribute.kind = static_cast<Attribute::Kind>(fields.integer());
      if (fields.is(kInt) || fields.is(kInts)) fields.append(attribute.ints);
      if (fields.is(kFloat) || fields.is(kFloats)) fields.append(attribute.floats);
      if (fields.is(kString) || fields.is(kStrings)) attribute.strings.emplace_back(fields.bytes());
      if (fields.is(kTensor)) attribute.tensor = tensor(fields.bytes());
      if (fields.is(kGraph)) attribute.graph = std::make_shared<Graph>(graph(fields.bytes()));
      if (fields.is(kTypeProto)) read_type(fields.bytes(), attribute.type);
      if (fields.is(kReference)) attribute.reference = fields.bytes();
    }
    // Some encoders leave out a value that is zero.
    if (attribute.kind == Attribute::Kind::Int) attribute.ints.resize(1);
    if (attribute.kind == Attribute::Kind::Float) attribute.floats.resize(1);
    if (attribute.kind == Attribute::Kind::String) attribute.strings.resize(1);
    return attribute;
  }

  NamedTensor tensor(std::string_view bytes) {
    using namespace field::tensor;
    NamedTensor named;
    StoredTensor stored;
    for (Fields fields(bytes); fields.next();) {
      if (fields.is(kName)) named.name = fields.bytes();
      if (fields.is(kDataType)) named.element_type = fields.integer();
      if (fields.is(kDims)) fields.append(stored.sizes);
      if (fields.is(kInt32Data) || fields.is(kInt64Data)) fields.append(stored.integers);
      if (fields.is(kFloatData)) fields.append(stored.floats);
      if (fields.is(kDoubleData)) fields.append(stored.doubles);
      if (fields.is(kRawData)) stored.raw = fields.bytes();
      if (fields.is(kExternalData)) read_external_entry(fields.bytes(), stored);
      if (fields.is(kDataLocation)) stored.is_external = fields.integer() != 0;
      RL_CHECK_AS(NotImplemented, !fields.is(kSegment), "tensors in segments are not supported");
    }
    try {
      if (const auto dtype = to_dtype(named.element_type))
        named.value = load_tensor(stored, *dtype, files_);
    } catch (const Error& error) {
      const std::string place =
          stored.is_external ? format("external data '{}' of ", stored.location) : "";
      fail_again(error, format("{}tensor '{}': {}", place, named.name, error.what()));
    }
    return named;
  }

  DataFiles* files_;
  int depth_ = 0;
};

}  // namespace

Model read_model_file(const std::string& path) {
  const InputFile file(path);
  RL_CHECK(file.size() <= UINT32_MAX, "it is no ONNX model: it is larger than protobuf allows");
  const Allocation bytes(file.size());
  file.read(0, file.size(), bytes.data());
  DataFiles files(path);
  return ModelReader(&files).model({bytes.data<char>(), static_cast<size_t>(file.size())});
}

Model read_model(std::string_view bytes) { return ModelReader(nullptr).model(bytes); }

}  // namespace rushlight::onnx
