#include "tuner/manifest/source/signature.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/dtype.h"

namespace warptune::source {
namespace {

// Types that nest deeper, or have more parts, count as unknown.
constexpr int kDeepestType = 16;
constexpr int64_t kMostParts = 500;

constexpr std::pair<std::string_view, std::string_view> kScalarTypes[] = {
    {"f32", "float f32"},
    {"f64", "double f64"},
    {"f16", "half __half __nv_half _Float16 f16"},
    {"bf16", "__nv_bfloat16 nv_bfloat16 __hip_bfloat16 hip_bfloat16 bfloat16 bf16"},
    {"f8e4m3", "__nv_fp8_e4m3 f8e4m3"},
    {"f8e5m2", "__nv_fp8_e5m2 f8e5m2"},
    {"i8", "char int8_t i8"},
    {"u8", "uchar uint8_t u8"},
    {"i16", "short int16_t i16"},
    {"u16", "ushort uint16_t u16"},
    {"i64", "long longlong int64_t ptrdiff_t intptr_t i64"},
    {"u64", "ulong ulonglong uint64_t size_t uintptr_t u64"},
    {"i32", "int signed unsigned int32_t i32"},
    {"u32", "uint uint32_t u32"},
    {"bool", "bool"},
};

// As in `unsigned long long int`. Empty if the words name no such type.
std::string ScalarType(const std::vector<std::string_view>& words) {
  for (const auto& entry : kScalarTypes) {
    if (std::ranges::none_of(words, [&](auto word) { return IsListed(word, entry.second); }))
      continue;
    std::string dtype(entry.first);
    if (std::ranges::count(words, "unsigned") > 0) dtype[0] = 'u';
    return FindDType(dtype) == nullptr ? "" : dtype;
  }
  return "";
}

class TypeReader {
 public:
  TypeReader(const ParsedSources& sources, const Declaration& function)
      : macros_(sources.macros()) {
    for (const Tokens parameter : SplitAtCommas(function.template_parameters)) {
      if (IsTypeParameter(parameter)) generic_.insert(NameOfParameter(parameter)->text);
    }
    for (const ParsedSources::File& file : sources.files()) {
      for (const Declaration& declaration : file.declarations) {
        const bool says_nothing =
            !declaration.has_body && declaration.tokens[0].IsAnyOf("struct class");
        if (declaration.kind == Declaration::Kind::kOther || says_nothing) continue;
        for (const std::string_view name : declaration.names) declared_.emplace(name, &declaration);
      }
    }
  }

  // `type` is what precedes a declarator that follows a comma, as `b` does in `int a, b`.
  Variable Read(Tokens declarator, Tokens type = {}, int depth = 0) {
    const Token* const name = NameOfParameter(declarator);
    if (name == nullptr) return {.name = "unnamed", .is_known = false};
    const bool is_named =
        !type.empty() || (name != declarator.data() && ScalarType({name->text}).empty());
    std::vector<Token> written(type.begin(), type.end());
    written.insert(written.end(), declarator.data(),
                   is_named ? name : declarator.data() + declarator.size());
    Variable variable{.name = is_named ? std::string(name->text) : "unnamed"};
    for (const Token& token : written) {
      variable.type.append(token.is_word() && !variable.type.empty() ? " " : "").append(token.text);
    }

    const Tokens after(name + 1, declarator.data() + declarator.size());
    const bool is_array = !after.empty() && after[0].Is("[");
    variable.is_pointer = is_array && depth == 0;
    Resolve(written, depth, variable);
    return is_array && depth > 0 ? AsArray(std::move(variable), after) : variable;
  }

 private:
  void Resolve(Tokens type, int depth, Variable& variable) {
    std::vector<std::string_view> words;
    bool after_star = false;
    int angles = 0;
    for (const Token& token : type) {
      angles += int{token.Is("<")} - int{token.Is(">")};
      after_star |= token.Is("*");
      if (angles > 0 || after_star || !token.is_word()) continue;
      variable.is_const |= token.Is("const");
      if (!token.IsAnyOf("const volatile struct enum typedef __grid_constant__ __restrict__")) {
        words.push_back(token.text);
      }
    }
    variable.is_pointer |= after_star;
    variable.dtype = ScalarType(words);
    if (!variable.dtype.empty()) return;
    variable.is_known = !words.empty() && depth < kDeepestType && ++parts_ < kMostParts &&
                        ResolveName(words.back(), depth, variable);
  }

  bool ResolveName(std::string_view name, int depth, Variable& variable) {
    if (generic_.contains(name)) return true;
    if (const std::vector<Tokens> bodies = macros_.BodiesOf(name); !bodies.empty()) {
      Resolve(bodies.front(), depth + 1, variable);
      return variable.is_known;
    }
    const auto declared = declared_.find(name);
    if (declared == declared_.end()) return name == "T" || ResolveVector(name, variable);

    const Declaration& declaration = *declared->second;
    const Tokens all = declaration.tokens;
    if (std::ranges::count(declaration.head, "enum", &Token::text) > 0) {
      variable.dtype = "i32";
    } else if (declaration.has_body) {
      if (variable.is_pointer) return false;
      for (const Declaration& member : declaration.members) AddMembers(member, depth + 1, variable);
      const auto aligned = std::ranges::find_if(
          declaration.head, [](const Token& token) { return token.IsAnyOf("alignas __align__"); });
      if (declaration.head.end() - aligned > 2) variable.align = Number(aligned[2]).value_or(0);
      return !variable.members.empty();
    } else {
      const auto equals = std::ranges::find(all, "=", &Token::text);
      Resolve(equals == all.end() ? declaration.head : Tokens(equals, all.end()), depth + 1,
              variable);
    }
    return variable.is_known;
  }

  bool ResolveVector(std::string_view name, Variable& variable) {
    if (name == "dim3") name = "uint3";
    const int lanes = name.back() - '0';
    const std::string dtype = ScalarType({name.substr(0, name.size() - 1)});
    if (lanes < 1 || lanes > 4 || dtype.empty()) return false;
    if (variable.is_pointer) {
      variable.dtype = dtype;
      variable.lanes = lanes;
      return true;
    }
    for (const char lane : std::string_view("xyzw", lanes)) {
      variable.members.push_back({.name = {lane}, .type = std::string(name), .dtype = dtype});
    }
    if (lanes % 2 == 0) variable.align = std::min(lanes * GetDType(dtype).bytes, 16);
    return true;
  }

  void AddMembers(const Declaration& member, int depth, Variable& owner) {
    if (member.kind != Declaration::Kind::kVariable || member.tokens[0].Is("static")) return;
    const Tokens type(member.head.begin(), std::ranges::find(member.head, "*", &Token::text));
    for (const Tokens declarator : SplitAtCommas(member.tokens.subspan(type.size()))) {
      owner.members.push_back(Read(declarator, type, depth));
    }
  }

  Variable AsArray(Variable element, Tokens brackets) {
    int64_t count = 1;
    for (; !brackets.empty() && brackets[0].Is("["); brackets = brackets.subspan(3)) {
      const bool is_simple = brackets.size() > 2 && brackets[2].Is("]");
      count *= std::min(is_simple ? Number(brackets[1]).value_or(0) : 0, kMostParts);
      parts_ += count * (1 + CountParts(element));
      if (count < 1 || parts_ > kMostParts) {
        element.is_known = false;
        return element;
      }
    }
    Variable array{.name = element.name, .type = element.type};
    for (int64_t index = 0; index < count; ++index) {
      element.name = std::to_string(index);
      array.members.push_back(element);
    }
    return array;
  }

  static int64_t CountParts(const Variable& variable) {
    int64_t parts = 0;
    for (const Variable& member : variable.members) parts += 1 + CountParts(member);
    return parts;
  }

  // A number, or a macro or a constant that is given as one.
  std::optional<int64_t> Number(const Token& token) const {
    for (const Tokens body : macros_.BodiesOf(token.text)) {
      if (body.size() == 1) return ParseInteger(body[0].text);
    }
    if (const auto constant = declared_.find(token.text); constant != declared_.end()) {
      const Tokens all = constant->second->tokens;
      if (all.size() > 3 && all[all.size() - 3].Is("="))
        return ParseInteger(all[all.size() - 2].text);
    }
    return ParseInteger(token.text);
  }

  const Macros& macros_;
  Words generic_;
  std::map<std::string_view, const Declaration*> declared_;
  int64_t parts_ = 0;
};

}  // namespace

std::vector<Variable> ReadParameters(const ParsedSources& sources, const Declaration& function) {
  TypeReader reader(sources, function);
  std::vector<Variable> parameters;
  for (const Tokens parameter : SplitAtCommas(function.parameters)) {
    if (parameter.size() > 1 || !parameter[0].Is("void"))
      parameters.push_back(reader.Read(parameter));
  }
  return parameters;
}

bool IsTypeParameter(Tokens parameter) { return parameter[0].IsAnyOf("class typename"); }

}  // namespace warptune::source
