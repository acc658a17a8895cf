#include "rushlight/onnx/export/writer.h"

#include <unistd.h>

#include <protozero/pbf_writer.hpp>
#include <random>

#include "rushlight/core/access.h"
#include "rushlight/core/grad_mode.h"
#include "rushlight/onnx/fields.h"
#include "rushlight/ops/common.h"

namespace rushlight::onnx {
namespace {

using Message = protozero::pbf_writer;

constexpr int64_t kMostBytes = INT32_MAX;
/// Smaller initialisers stay in the model, where tools that infer shapes can read them.
constexpr int64_t kLeastExternalBytes = 1024;
/// Large tensors start at a multiple of this, so that they can be mapped.
constexpr int64_t kAlignment = 1 << 16, kLeastAlignedBytes = 1 << 20;

int64_t byte_count(const NamedTensor& tensor) {
  return tensor.value.defined() ? tensor.value.numel() * tensor.value.element_size() : 0;
}

void write_bytes(const NamedTensor& tensor, ByteSink sink) {
  if (byte_count(tensor) == 0) return;
  const NoGradGuard no_grad;
  const Reader reader(
      contiguous(tensor.factor.defined() ? tensor.value * tensor.factor : tensor.value));
  sink({reader.data<char>(), static_cast<size_t>(byte_count(tensor))});
}

/// What goes before a field's bytes.
std::string prefix(uint32_t number, int64_t length) {
  std::string bytes;
  protozero::add_varint_to_buffer(
      &bytes, number << 3U | static_cast<uint32_t>(protozero::pbf_wire_type::length_delimited));
  protozero::add_varint_to_buffer(&bytes, length);
  return bytes;
}

/// protozero drops a nested message that is empty, but an empty shape is that of a scalar.
void add_message(Message& parent, uint32_t number, FunctionRef<void(Message&)> fill) {
  std::string bytes;
  Message message(bytes);
  fill(message);
  parent.add_message(number, bytes);
}

void add_description(Message& message, const NamedTensor& tensor) {
  for (const int64_t size : tensor.value.sizes()) message.add_int64(field::tensor::kDims, size);
  message.add_int32(field::tensor::kDataType, to_element_type(tensor.value.dtype()));
  if (!tensor.name.empty()) message.add_string(field::tensor::kName, tensor.name);
}

void add_tensor(Message& parent, uint32_t number, const NamedTensor& tensor) {
  add_message(parent, number, [&](Message& message) {
    add_description(message, tensor);
    write_bytes(tensor, [&](std::string_view bytes) {
      message.add_bytes(field::tensor::kRawData, bytes.data(), bytes.size());
    });
  });
}

void add_type(Message& parent, uint32_t number, const ValueInfo& info, size_t depth = 0) {
  add_message(parent, number, [&](Message& type) {
    if (depth < info.wrappers.size()) {
      const bool is_sequence = info.wrappers[depth] == ValueInfo::Wrapper::Sequence;
      return add_message(type, is_sequence ? field::type::kSequence : field::type::kOptional,
                         [&](Message& wrapper) {
                           add_type(wrapper, field::tensor_type::kElementType, info, depth + 1);
                         });
    }
    Message tensor(type, field::type::kTensor);
    tensor.add_int32(field::tensor_type::kElementType, info.element_type);
    if (!info.shape) return;
    add_message(tensor, field::tensor_type::kShape, [&](Message& shape) {
      for (const Dimension& dimension : *info.shape) {
        add_message(shape, field::shape::kDim, [&](Message& message) {
          if (dimension.size >= 0) message.add_int64(field::dimension::kSize, dimension.size);
          if (!dimension.name.empty()) message.add_string(field::dimension::kName, dimension.name);
        });
      }
    });
  });
}

void add_graph(Message& message, const Graph& graph);

void add_attribute(Message& message, const Attribute& attribute) {
  using Kind = Attribute::Kind;
  namespace number = field::attribute;
  const Kind kind = attribute.kind;
  message.add_string(number::kName, attribute.name);
  message.add_int32(number::kKind, static_cast<int32_t>(kind));
  for (const int64_t value : attribute.ints)
    message.add_int64(kind == Kind::Int ? number::kInt : number::kInts, value);
  for (const float value : attribute.floats)
    message.add_float(kind == Kind::Float ? number::kFloat : number::kFloats, value);
  for (const std::string& value : attribute.strings)
    message.add_string(kind == Kind::String ? number::kString : number::kStrings, value);
  if (kind == Kind::Tensor) add_tensor(message, number::kTensor, attribute.tensor);
  if (kind != Kind::Graph) return;
  Message body(message, number::kGraph);
  add_graph(body, *attribute.graph);
  for (const NamedTensor& tensor : attribute.graph->initializers)
    add_tensor(body, field::graph::kInitializer, tensor);
}

/// All but the initialisers.
void add_graph(Message& message, const Graph& graph) {
  for (const Node& node : graph.nodes) {
    Message fields(message, field::graph::kNode);
    for (const std::string& name : node.inputs) fields.add_string(field::node::kInput, name);
    for (const std::string& name : node.outputs) fields.add_string(field::node::kOutput, name);
    fields.add_string(field::node::kName, node.name);
    fields.add_string(field::node::kOpType, node.op_type);
    for (const Attribute& attribute : node.attributes) {
      Message inner(fields, field::node::kAttribute);
      add_attribute(inner, attribute);
    }
  }
  message.add_string(field::graph::kName, graph.name);
  for (const uint32_t number : {field::graph::kInput, field::graph::kOutput}) {
    for (const ValueInfo& info : number == field::graph::kInput ? graph.inputs : graph.outputs) {
      Message fields(message, number);
      fields.add_string(field::value_info::kName, info.name);
      add_type(fields, field::value_info::kType, info);
    }
  }
}

/// Bytes, and tensors between them, which are not copied.
struct Stream {
  void add(std::string bytes, const NamedTensor& tensor = {}) {
    size += std::ssize(bytes) + byte_count(tensor);
    pieces.emplace_back(std::move(bytes), tensor);
  }

  void write(ByteSink sink) const {
    for (const auto& [bytes, tensor] : pieces) {
      if (!bytes.empty()) sink(bytes);
      write_bytes(tensor, sink);
    }
  }

  std::vector<std::pair<std::string, NamedTensor>> pieces;
  int64_t size = 0;
};

/// With a `location`, large initialisers go to `data`.
Stream encode(const Model& model, const std::string& location = {}, Stream* data = nullptr) {
  Stream graph;
  std::string bytes;
  Message fields(bytes);
  add_graph(fields, model.graph);
  graph.add(std::move(bytes));
  for (const NamedTensor& tensor : model.graph.initializers) {
    std::string head;
    Message message(head);
    add_description(message, tensor);
    const int64_t length = byte_count(tensor);
    if (!data || length < kLeastExternalBytes) {
      head += prefix(field::tensor::kRawData, length);
      graph.add(prefix(field::graph::kInitializer, std::ssize(head) + length) + head, tensor);
      continue;
    }
    data->add(std::string(length < kLeastAlignedBytes ? 0 : -data->size & (kAlignment - 1), '\0'),
              tensor);
    for (const auto& [key, value] : {std::pair{"location", location},
                                     {"offset", std::to_string(data->size - length)},
                                     {"length", std::to_string(length)}}) {
      Message entry(message, field::tensor::kExternalData);
      entry.add_string(field::entry::kKey, key);
      entry.add_string(field::entry::kValue, value);
    }
    message.add_int32(field::tensor::kDataLocation, 1);
    graph.add(prefix(field::graph::kInitializer, std::ssize(head)) + head);
  }

  std::string head;
  Message message(head);
  message.add_int64(field::model::kIrVersion, model.ir_version);
  message.add_string(field::model::kProducerName, model.producer_name);
  message.add_string(field::model::kProducerVersion, model.producer_version);
  for (const auto& [domain, version] : model.opsets) {
    Message opset(message, field::model::kOpsetImport);
    opset.add_string(field::opset::kDomain, domain);
    opset.add_int64(field::opset::kVersion, version);
  }
  head += prefix(field::model::kGraph, graph.size);
  graph.size += std::ssize(head);
  graph.pieces[0].first.insert(0, head);
  return graph;
}

void check_fits(const Stream& stream) {
  RL_CHECK(
      stream.size <= kMostBytes,
      "the model has {} bytes, and over 2 GB it needs external data, beside a file with a path",
      stream.size);
}

void save(const Stream& stream, const std::string& path) {
  replace_file(path, [&](ByteSink sink) { stream.write(sink); });
}

/// Two files cannot be replaced in one step, and an older model must never meet the newer weights.
/// So the model first moves to weights under a spare name, and then to them under their own.
void save_with_data(const Model& model, const std::string& path) {
  Stream data;
  const auto encode_for = [&](const std::string& data_path) {
    data = {};
    Stream stream = encode(model, data_path.substr(data_path.rfind('/') + 1), &data);
    check_fits(stream);
    return stream;
  };
  const std::string own = path + ".data";
  const Stream stream = encode_for(own);
  if (data.size == 0) return save(stream, path);

  const bool is_taken = access(own.c_str(), F_OK) == 0;
  const std::string first = is_taken ? format("{}.{:08x}", own, std::random_device()()) : own;
  const Draft draft(path);
  (is_taken ? encode_for(first) : stream).write([&](std::string_view bytes) {
    draft.write(bytes);
  });
  save(data, first);
  try {
    draft.commit();
  } catch (const Error&) {
    unlink(first.c_str());
    throw;
  }
  if (!is_taken) return;
  unlink(own.c_str());
  if (link(first.c_str(), own.c_str()) != 0) save(data, own);  // FAT has no links.
  save(stream, path);
  unlink(first.c_str());
}

}  // namespace

void write_model(const Model& model, ByteSink sink) {
  const Stream stream = encode(model);
  check_fits(stream);
  stream.write(sink);
}

void save_model(const Model& model, const std::string& path, std::optional<bool> external_data) {
  naming_file(path, [&] {
    const Stream stream = encode(model);
    if (external_data.value_or(stream.size > kMostBytes)) return save_with_data(model, path);
    check_fits(stream);
    save(stream, path);
  });
}

}  // namespace rushlight::onnx
