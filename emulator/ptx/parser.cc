#include "emulator/ptx/parser.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "emulator/error.h"
#include "emulator/ptx/lexer.h"
#include "emulator/ptx/operand_parser.h"

namespace warptune::emulator {
namespace {

constexpr uint64_t kMaxVariableBytes = 1UL << 40;
constexpr int kMaxScopeDepth = 256;  // Each use of a name looks through them all.

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text) {}

  Syntax ParseModule() {
    while (lexer_.Peek().kind != Token::kEnd) ParseModuleDirective();
    if (syntax_.architecture == 0) lexer_.Unexpected("a .target directive");
    return std::move(syntax_);
  }

 private:
  void ParseModuleDirective() {
    const int line = lexer_.Peek().line;
    if (lexer_.Accept(".visible") || lexer_.Accept(".weak") || lexer_.Accept(".extern") ||
        lexer_.Accept(".common")) {
      return;  // Linkage means nothing in a module that stands alone.
    }
    if (lexer_.Accept(".version")) {
      syntax_.version = std::lround(10 * AsDouble(ParseTerm(lexer_).value));
    } else if (lexer_.Accept(".address_size")) {
      lexer_.Expect("64");
    } else if (lexer_.Accept(".target")) {
      if (!lexer_.Peek().text.starts_with("sm_")) lexer_.Unexpected("an architecture");
      const std::string target(lexer_.Next().text);
      syntax_.architecture = std::atoi(target.c_str() + 3);
      syntax_.architecture_specific = target.ends_with('a');
      while (lexer_.Accept(",")) lexer_.Next();
    } else if (lexer_.Accept(".file")) {
      const int index = ParseCount(lexer_);
      const std::string quoted = lexer_.Expect(Token::kString, "a file name");
      syntax_.sources.files[index] = quoted.substr(1, quoted.size() - 2);
      lexer_.SkipRestOfLine(line);
    } else if (lexer_.Accept(".section")) {
      lexer_.SkipPast("}");
    } else if (lexer_.Accept(".pragma")) {
      lexer_.SkipPast(";");
    } else if (lexer_.Peek().text == ".entry" || lexer_.Peek().text == ".func") {
      ParseFunction();
    } else {
      ParseVariables(syntax_.variables);
    }
  }

  // Everything before a variable's name.
  Variable ParseVariableType() {
    if (lexer_.Peek().kind != Token::kDirective) lexer_.Unexpected("a directive");
    const std::optional<Space> space = ParseSpace(lexer_.Peek().text.substr(1));
    if (!space) lexer_.Unexpected("a state space");
    lexer_.Next();
    Variable variable{.space = *space, .alignment = 0};
    uint64_t vector = 1;
    bool pointer = false;  // What follows .ptr describes the pointee.
    while (lexer_.Peek().kind == Token::kDirective) {
      const std::string_view word = lexer_.Peek().text.substr(1);
      if (lexer_.Accept(".align")) {
        const uint64_t alignment = ParseCount(lexer_);
        if (!std::has_single_bit(alignment)) lexer_.Unexpected("a power of two before this");
        if (!pointer) variable.alignment = alignment;
        continue;
      }
      if (lexer_.Accept(".attribute")) {
        lexer_.SkipPast(")");  // .managed, which changes nothing for a kernel.
        continue;
      }
      if (const std::optional<Type> type = ParseType(word)) {
        variable.type = *type;
      } else if (word == "v2" || word == "v4") {
        vector = word[1] - '0';
      } else if (word == "ptr") {
        pointer = true;
      } else if (!pointer || !ParseSpace(word)) {
        lexer_.Unexpected("a type");
      }
      lexer_.Next();
    }
    variable.bytes = std::max(variable.type.bytes(), 1) * vector;
    if (variable.alignment == 0) variable.alignment = variable.bytes;
    return variable;
  }

  Variable ParseDeclarator(Variable variable) {
    variable.name = lexer_.Expect(Token::kWord, "a name");
    while (lexer_.Accept("[")) {
      const uint64_t count = lexer_.Peek().text == "]" ? 0 : ParseCount(lexer_);
      if (count != 0 && variable.bytes > kMaxVariableBytes / count) {
        lexer_.Unexpected("a smaller array before this");
      }
      variable.bytes *= count;
      lexer_.Expect("]");
    }
    if (lexer_.Accept("=")) {
      variable.initializer = ParseOperand(lexer_, false).terms;
      variable.bytes =
          std::max(variable.bytes, variable.initializer.size() * variable.type.bytes());
    }
    return variable;
  }

  void ParseVariables(std::vector<Variable>& variables) {
    const Variable type = ParseVariableType();
    do {
      variables.push_back(ParseDeclarator(type));
    } while (lexer_.Accept(","));
    lexer_.Expect(";");
  }

  std::vector<Variable> ParseParameters() {
    std::vector<Variable> parameters;
    if (!lexer_.Accept("(") || lexer_.Accept(")")) return parameters;
    do {
      parameters.push_back(ParseDeclarator(ParseVariableType()));
    } while (lexer_.Accept(","));
    lexer_.Expect(")");
    return parameters;
  }

  Dim3 ParseDimensions() {
    Dim3 dim;
    dim.x = ParseCount(lexer_);
    if (lexer_.Accept(",")) dim.y = ParseCount(lexer_);
    if (lexer_.Accept(",")) dim.z = ParseCount(lexer_);
    return dim;
  }

  void ParseFunctionDirective(Function& function) {
    if (lexer_.Accept(".maxntid")) {
      function.max_block = ParseDimensions();
    } else if (lexer_.Accept(".reqntid")) {
      function.required_block = ParseDimensions();
    } else if (lexer_.Accept(".reqnctapercluster")) {
      function.required_cluster = ParseDimensions();
    } else if (lexer_.Accept(".explicitcluster")) {
      function.needs_cluster = true;
    } else if (lexer_.Accept(".minnctapersm") || lexer_.Accept(".maxnreg") ||
               lexer_.Accept(".maxclusterrank")) {
      ParseCount(lexer_);
    } else if (lexer_.Accept(".pragma")) {
      lexer_.SkipPast(";");
    } else if (!lexer_.Accept(".noreturn")) {
      lexer_.Unexpected("a function's body");
    }
  }

  void ParseFunction() {
    Function function;
    function.is_kernel = lexer_.Next().text == ".entry";
    function.results = ParseParameters();
    function.name = lexer_.Expect(Token::kWord, "a function's name");
    function.parameters = ParseParameters();
    while (lexer_.Peek().kind == Token::kDirective) ParseFunctionDirective(function);
    if (!lexer_.Accept(";")) ParseBody(function);
    for (Function& declared : syntax_.functions) {
      if (declared.name != function.name) continue;
      if (declared.scopes.empty()) declared = std::move(function);
      return;
    }
    syntax_.functions.push_back(std::move(function));
  }

  void ParseBody(Function& function) {
    lexer_.Expect("{");
    function.scopes.emplace_back();
    position_ = -1;
    for (int scope = 0, depth = 1; scope >= 0;) {
      if (lexer_.Accept("{")) {
        if (++depth > kMaxScopeDepth) lexer_.Unexpected("fewer nested braces before this");
        function.scopes.push_back({.parent = scope});
        scope = function.scopes.size() - 1;
      } else if (lexer_.Accept("}")) {
        --depth;
        scope = function.scopes[scope].parent;
      } else if (lexer_.Accept(".reg")) {
        ParseRegisters(function.scopes[scope]);
      } else if (lexer_.Accept(".loc")) {
        ParsePosition();
      } else if (lexer_.Accept(".pragma")) {
        lexer_.SkipPast(";");
      } else if (lexer_.Peek().kind == Token::kDirective) {
        ParseVariables(function.scopes[scope].variables);
      } else if (!lexer_.Accept(";")) {
        ParseStatementOrLabel(function, scope);
      }
    }
  }

  void ParseRegisters(Scope& scope) {
    Type type = kB128;
    if (!lexer_.Accept(".b128")) {
      if (lexer_.Peek().kind != Token::kDirective || !ParseType(lexer_.Peek().text.substr(1))) {
        lexer_.Unexpected("a scalar register type");
      }
      type = *ParseType(lexer_.Next().text.substr(1));
    }
    do {
      Scope::Registers& registers = scope.registers[lexer_.Expect(Token::kWord, "a register")];
      registers.type = type;
      if (lexer_.Accept("<")) {
        registers.count = ParseCount(lexer_);
        lexer_.Expect(">");
      }
    } while (lexer_.Accept(","));
    lexer_.Expect(";");
  }

  // .loc FILE LINE COLUMN [, function_name LABEL, inlined_at FILE LINE COLUMN]
  void ParsePosition() {
    using Place = std::array<uint64_t, 3>;
    const Place place{ParseCount(lexer_), ParseCount(lexer_), ParseCount(lexer_)};
    SourceMap::Position position{static_cast<int>(place[0]), static_cast<int>(place[1])};
    if (lexer_.Accept(",")) {
      lexer_.SkipPast("inlined_at");
      const Place caller{ParseCount(lexer_), ParseCount(lexer_), ParseCount(lexer_)};
      const auto known = latest_position_.find(caller);
      if (known != latest_position_.end()) position.inlined_at = known->second;
    }
    position_ = latest_position_[place] = syntax_.sources.positions.size();
    syntax_.sources.positions.push_back(position);
  }

  void ParseStatementOrLabel(Function& function, int scope) {
    Statement statement{.scope = scope, .ptx_line = lexer_.Peek().line, .position = position_};
    if (lexer_.Accept("@")) statement.guard = ParseTerm(lexer_);
    statement.opcode = lexer_.Expect(Token::kWord, "an instruction");
    if (lexer_.Accept(":")) {
      ParseLabel(statement.opcode, function.body.size(), function.scopes[scope]);
      return;
    }
    while (lexer_.Peek().kind == Token::kDirective) statement.opcode += lexer_.Next().text;
    if (lexer_.Peek().text != ";") {
      do {
        statement.operands.push_back(ParseOperand(lexer_, statement.opcode.starts_with("call")));
      } while (lexer_.Accept(","));
    }
    lexer_.Expect(";");
    function.body.push_back(std::move(statement));
  }

  void ParseLabel(const std::string& name, uint32_t index, Scope& scope) {
    if (lexer_.Accept(".callprototype") || lexer_.Accept(".calltargets")) {
      lexer_.SkipPast(";");
    } else if (lexer_.Accept(".branchtargets")) {
      do {
        scope.branch_targets[name].push_back(ParseTerm(lexer_));
      } while (lexer_.Accept(","));
    } else {
      scope.labels[name] = index;
    }
  }

  Lexer lexer_;
  Syntax syntax_;
  int position_ = -1;
  std::map<std::array<uint64_t, 3>, int> latest_position_;
};

}  // namespace

Syntax ParsePtx(std::string_view text) { return Parser(text).ParseModule(); }

}  // namespace warptune::emulator
