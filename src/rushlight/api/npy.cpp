#include "rushlight/api/npy.h"

#include <charconv>

#include "rushlight/api/tensors.h"
#include "rushlight/base/file.h"
#include "rushlight/base/thread_pool.h"
#include "rushlight/core/access.h"
#include "rushlight/core/grad_mode.h"
#include "rushlight/ops/common.h"

namespace rushlight {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;
constexpr int64_t kBytesPerTask = int64_t{2} << 20;

/// By DType.
constexpr std::string_view kCodes[kDTypeCount] = {"b1", "u1", "i1", "i2", "i4",
                                                  "i8", "f2", "",   "f4", "f8"};

void skip(std::string_view& text, const char* characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

/// The header is a Python dict. This is its text from a key's value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t start = header.rfind(key);  // A record's field may have the name of a later key.
  RL_CHECK_AS(Value, start != std::string_view::npos, "the header lacks '{}'", key);
  header.remove_prefix(start + key.size());
  skip(header, "'\": ");
  return header;
}

/// NumPy's name for a type code that has no dtype, such as "uint16" for "u2".
std::string name_of(std::string_view code) {
  int bytes = 0;
  if (!code.empty()) std::from_chars(code.data() + 1, code.data() + code.size(), bytes);
  for (const std::string_view kind : {"uint", "float", "complex"}) {
    if (code.starts_with(kind[0])) return format("{}{}", kind, int64_t{8} * bytes);
  }
  return code == "O" ? "object" : format("'{}'", code);
}

DType parse_dtype(std::string_view description) {
  RL_CHECK_AS(Type, !description.starts_with('['), "tensors have no structured dtype");
  skip(description, "<>|=");
  const std::string_view code = description.substr(0, description.find_first_of("'\""));
  const auto* const found = std::ranges::find(kCodes, code);
  RL_CHECK_AS(Type, found != std::end(kCodes) && !code.empty(), "tensors have no dtype {}",
              name_of(code));
  return DType(found - kCodes);
}

Shape parse_shape(std::string_view text) {
  Shape sizes;
  RL_CHECK_AS(Value, text.starts_with('('), "the header's shape is no tuple");
  // Python 2 wrote an L after each size.
  for (skip(text, "( "); !text.starts_with(')'); skip(text, "L, ")) {
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), sizes.emplace_back());
    RL_CHECK_AS(Value, error == std::errc(), "the header's shape is not of integers");
    text.remove_prefix(end - text.data());
  }
  return sizes;
}

void swap_bytes(const Tensor& tensor) {
  const Writer writer(tensor);
  const int64_t size = tensor.element_size();
  for (int64_t i = 0; i < tensor.numel(); ++i) {
    std::reverse(writer.data() + i * size, writer.data() + (i + 1) * size);
  }
}

std::string header_for(const Tensor& tensor) {
  std::string sizes;
  for (const int64_t size : tensor.sizes()) sizes += format("{}, ", size);
  std::string text = format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                            tensor.element_size() == 1 ? '|' : '<',
                            kCodes[static_cast<int>(tensor.dtype())], sizes);
  const size_t unpadded = kMagic.size() + 4 + text.size() + 1;
  text.append(-unpadded % kHeaderAlignment, ' ') += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(text.size() % 256),
                                       static_cast<char>(text.size() / 256)};
  return std::string(kMagic) + version_and_length + text;
}

/// Reads `length` bytes at `offset`, which lie in the file. Threads may call it at once.
using Read = FunctionRef<void(int64_t offset, int64_t length, void* target)>;

Tensor read_npy(int64_t size, Read read) {
  int64_t position = 0;
  const auto take = [&](int64_t length) {
    RL_CHECK_AS(Value, length <= size - position, "the header is cut short");
    std::string bytes(length, '\0');
    read(std::exchange(position, position + length), length, bytes.data());
    return bytes;
  };
  RL_CHECK_AS(Value, size >= std::ssize(kMagic) && take(kMagic.size()) == kMagic,
              "this is no .npy file");
  const int major = static_cast<uint8_t>(take(2)[0]);
  RL_CHECK_AS(Value, major >= 1 && major <= 3, "version {} of the .npy format is unknown", major);
  uint32_t length = 0;
  std::ranges::copy(take(major == 1 ? 2 : 4), reinterpret_cast<char*>(&length));
  const std::string header = take(length);
  const std::string_view description = value_of(header, "descr");

  const DType dtype = parse_dtype(description);
  Shape sizes = parse_shape(value_of(header, "shape"));
  RL_CHECK_AS(Value, checked_numel(sizes) <= (size - position) / element_size(dtype),
              "the file is cut short: {} bytes cannot hold {} {}", size - position, dtype, sizes);
  const bool is_fortran = value_of(header, "fortran_order").starts_with("True");
  if (is_fortran) std::ranges::reverse(sizes);
  Tensor stored = Tensor::allocate(sizes, dtype);
  std::byte* const bytes = Writer(stored, Writer::kFresh).data();
  parallel_for(
      stored.numel() * element_size(dtype), kBytesPerTask,
      [&](int64_t begin, int64_t end) { read(position + begin, end - begin, bytes + begin); });
  if (dtype == DType::Bool) stored = from_bytes(bytes, sizes, dtype);  // It makes each 0 or 1.
  if (description.starts_with('>')) swap_bytes(stored);
  if (!is_fortran) return stored;
  Shape reversed;
  for (int64_t dim = stored.dim(); dim-- > 0;) reversed.push_back(dim);
  return contiguous(permute(stored, reversed));
}

}  // namespace

Tensor parse_npy(std::string_view bytes) {
  return read_npy(std::ssize(bytes), [&](int64_t offset, int64_t length, void* target) {
    bytes.copy(static_cast<char*>(target), length, offset);
  });
}

Tensor load_npy(const std::string& path) {
  return naming_file(path, [&] {
    const InputFile file(path);
    return read_npy(file.size(), [&](int64_t offset, int64_t length, void* target) {
      file.read(offset, length, target);
    });
  });
}

void save_npy(const Tensor& tensor, const std::string& path) {
  RL_CHECK_AS(Value, tensor.defined(), "{}: the tensor to save is undefined", path);
  const NoGradGuard no_grad;
  const DType dtype = tensor.dtype() == DType::BFloat16 ? DType::Float32 : tensor.dtype();
  const Tensor plain = contiguous(to(tensor, Device(), dtype));
  const Reader reader(plain);
  const auto fill = [&](ByteSink write) {
    write(header_for(plain));
    write({reader.data<char>(), static_cast<size_t>(plain.numel() * plain.element_size())});
  };
  naming_file(path, [&] { replace_file(path, fill); });
}

}  // namespace rushlight
