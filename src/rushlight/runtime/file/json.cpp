#include "rushlight/runtime/file/json.h"

namespace rushlight::file {

Json parse_json(std::string_view text, size_t most_depth) {
  for (size_t i = 0, depth = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      for (++i; i < text.size() && text[i] != '"';) i += text[i] == '\\' ? 2 : 1;
    } else if (c == '[' || c == '{') {
      RL_CHECK_AS(Value, ++depth <= most_depth, "it is nested too deeply");
    } else if ((c == ']' || c == '}') && depth > 0) {
      --depth;
    }
  }
  return Json::parse(text.begin(), text.end());
}

const Json::array_t& list_of(const Json& value) { return value.get_ref<const Json::array_t&>(); }

int64_t integer_of(const Json& value) {
  RL_CHECK_AS(Value, value.is_number_integer(), "it is damaged: expected an integer, but found {}",
              value.type_name());
  RL_CHECK_AS(Value, !value.is_number_unsigned() || value.get<int64_t>() >= 0,
              "it is damaged: {} is too large for an integer", value.get<uint64_t>());
  return value.get<int64_t>();
}

}  // namespace rushlight::file
