#include "rushlight/script/syntax.h"

namespace rushlight::script {
namespace {

using Uses = std::map<std::string, VariableUse, std::less<>>;

bool changes_list(const Syntax& syntax) {
  constexpr std::string_view kMethods[] = {"append", "clear",  "extend",  "insert",
                                           "pop",    "remove", "reverse", "sort"};
  if (syntax.kind == Syntax::Subscript) return syntax.is_target;
  return syntax.kind == Syntax::Attribute && std::ranges::count(kMethods, syntax.text) > 0;
}

void collect_uses(const Syntax& syntax, size_t statement, Uses& uses) {
  if (syntax.kind == Syntax::FunctionDef || syntax.kind == Syntax::Lambda) statement = SIZE_MAX;
  const bool reads_parts = syntax.kind == Syntax::Starred ||
                           (syntax.class_name == "keyword" && syntax.text.empty()) ||
                           (syntax.kind == Syntax::Subscript && !syntax.is_target &&
                            syntax["slice"].kind == Syntax::Constant);
  for (const auto& [field, nodes] : syntax.fields) {
    for (const Syntax& node : nodes) {
      collect_uses(node, statement, uses);
      if (node.kind != Syntax::Name) continue;
      VariableUse& use = uses[node.text];
      use.assignments += node.is_target ? 1 : 0;
      use.is_used_whole |=
          node.is_target ? syntax.kind == Syntax::AugAssign : !reads_parts && field != "iter";
      use.is_changed_as_list |= field == "value" && changes_list(syntax);
      use.last_statement = std::max(use.last_statement, statement);
    }
  }
}

}  // namespace

Syntax::Kind Syntax::kind_named(std::string_view class_name) {
  // clang-format off
  static constexpr std::string_view kNames[Absent] = {
    "AnnAssign", "Assert", "Assign", "Attribute", "AugAssign", "BinOp", "BoolOp", "Break", "Call",
    "Compare", "Constant", "Continue", "Delete", "Dict", "DictComp", "Ellipsis", "Expr", "For",
    "FormattedValue", "FunctionDef", "GeneratorExp", "If", "IfExp", "JoinedStr", "Lambda", "List",
    "ListComp", "Name", "NamedExpr", "Pass", "Raise", "Return", "Set", "Slice", "Starred",
    "Subscript", "Tuple", "UnaryOp", "While", "With",
  };
  // clang-format on
  const auto* found = std::ranges::find(kNames, class_name);
  return found == std::end(kNames) ? Other : static_cast<Kind>(found - kNames);
}

std::span<const Syntax> Syntax::list(std::string_view field) const {
  for (const auto& [name, nodes] : fields)
    if (name == field) return nodes;
  return {};
}

const Syntax* Syntax::find(std::string_view field) const {
  const std::span<const Syntax> nodes = list(field);
  return nodes.empty() ? nullptr : nodes.data();
}

const Syntax& Syntax::operator[](std::string_view field) const {
  const Syntax* node = find(field);
  RL_CHECK(node, "the syntax tree's {} has no '{}'", class_name, field);
  return *node;
}

std::string Syntax::path() const {
  if (kind == Name) return text;
  if (kind == NamedExpr) return (*this)["target"].path();
  const std::string owner = kind == Attribute ? (*this)["value"].path() : "";
  return owner.empty() ? owner : owner + "." + text;
}

void collect_targets(const Syntax& syntax, std::vector<std::string>& paths) {
  const bool is_function = syntax.kind == Syntax::FunctionDef;
  if (syntax.is_target || is_function) {
    std::string path = is_function ? syntax.text : syntax.path();
    if (!path.empty() && std::ranges::find(paths, path) == paths.end())
      paths.push_back(std::move(path));
  }
  if (is_function || syntax.kind == Syntax::Lambda) return;
  for (const auto& [name, nodes] : syntax.fields) {
    if (name == "target" && syntax.class_name == "comprehension") continue;
    for (const Syntax& node : nodes) collect_targets(node, paths);
  }
}

VariableUse Syntax::use_of(std::string_view variable) const {
  if (!uses_) {
    Uses uses;
    for (size_t i = 0; const Syntax& statement : list("body")) collect_uses(statement, i++, uses);
    uses_ = std::make_shared<const Uses>(std::move(uses));
  }
  const auto found = uses_->find(variable);
  return found == uses_->end() ? VariableUse() : found->second;
}

}  // namespace rushlight::script
