#include "tuner/manifest/mentions.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace warptune {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kBlanks = " \t\f\v";

void Drop(std::string_view& text, size_t count) {
  text.remove_prefix(std::min(count, text.size()));
}

std::string_view TakeWord(std::string_view& text) {
  const std::string_view word(text.begin(), std::ranges::find_if_not(text, IsWordCharacter));
  Drop(text, word.size());
  return word;
}

// What lies between the first character and `close`, on one line.
std::string_view TakeDelimited(std::string_view& text, char close) {
  const char ends[] = {close, '\n'};
  const std::string_view inside = text.substr(1, text.find_first_of(ends, 1, 2) - 1);
  Drop(text, inside.size() + 1);
  if (text.starts_with(close)) Drop(text, 1);
  return inside;
}

std::string JoinContinuedLines(std::string_view text) {
  std::string joined;
  for (size_t at = 0; (at = text.find('\\')) != kNowhere;) {
    const size_t end = text.find_first_not_of(kBlanks, at + 1);
    const bool continues = end != kNowhere && text[end] == '\n';
    joined.append(text.substr(0, continues ? at : at + 1));
    Drop(text, continues ? end + 1 : at + 1);
  }
  return joined.append(text);
}

// Takes the rest of a directive, and gives it with a space for each comment.
std::string TakeDirective(std::string_view& text) {
  std::string directive;
  while (!text.empty() && !text.starts_with('\n') && !text.starts_with("//")) {
    if (text.starts_with("/*")) {
      const size_t end = text.find("*/", 2);
      Drop(text, end == kNowhere ? end : end + 2);
      directive += ' ';
    } else if (text.starts_with('"')) {
      directive.append(1, '"').append(TakeDelimited(text, '"')).append(1, '"');
    } else if (text.starts_with('<') && Trim(directive) == "include") {
      directive.append(1, '<').append(TakeDelimited(text, '>')).append(1, '>');
    } else {
      directive += text.front();
      Drop(text, 1);
    }
  }
  return directive;
}

// The header that `text` starts with, if it is spelt out.
std::optional<Mentions::Header> LiteralHeader(std::string_view text) {
  const bool quoted = text.starts_with('"');
  if (!quoted && !text.starts_with('<')) return std::nullopt;
  return Mentions::Header{std::string(TakeDelimited(text, quoted ? '"' : '>')), quoted};
}

void AddMacro(Mentions& found, std::string_view name, std::string_view body) {
  found.macros.emplace(name, body);
  // A system header may include it, out of our sight, as Eigen does with its plugins.
  const auto header = LiteralHeader(Trim(body));
  if (header && HasHeaderEnding(header->name)) found.headers.push_back(*header);
}

// `__has_include`, or a macro that stands for it.
void AddQueries(Mentions& found, std::string_view text, bool is_condition) {
  for (size_t at = 0; (at = text.find('(')) != kNowhere;) {
    const std::string_view before = Trim(text.substr(0, at));
    Drop(text, at + 1);
    const std::string_view operand = Trim(text.substr(0, text.find_first_of("()")));
    const bool asks = before.ends_with("__has_include") || before.ends_with("__has_include_next") ||
                      before.ends_with("__has_embed");
    if (auto header = LiteralHeader(operand); header && (asks || is_condition)) {
      header->next = before.ends_with("_next");
      found.headers.push_back(*header);
    } else if (asks) {
      found.computed.emplace_back(text);
      return;
    }
  }
}

void AddDirective(Mentions& found, std::string_view text) {
  const std::string_view kind = TakeWord(text);
  text = Trim(text);
  if (kind == "include" || kind == "include_next" || kind == "import" || kind == "embed") {
    auto header = LiteralHeader(text);
    if (!header) {
      found.computed.emplace_back(text);
    } else if (kind == "embed") {
      found.data.push_back(header->name);
    } else {
      header->next = kind == "include_next";
      found.headers.push_back(*header);
    }
  } else if (kind == "define") {
    const std::string_view name = TakeWord(text);
    AddMacro(found, name, text);
    AddQueries(found, text, false);
  } else if (kind == "if" || kind == "elif") {
    AddQueries(found, text, true);
  }
}

// Inline assembly names a file as in `.incbin \"table.bin\"`.
void AddAssemblerFiles(Mentions& found, std::string_view text, std::string_view directive) {
  for (size_t at = 0; (at = text.find(directive)) != kNowhere;) {
    Drop(text, at + directive.size());
    Drop(text, text.find_first_not_of(" \t\\"));
    if (!text.starts_with('"')) continue;
    const std::string_view name = TakeDelimited(text, '"');
    found.data.emplace_back(name.substr(0, name.find('\\')));
  }
}

enum class FlagRole { kFolder, kHeader, kMacro, kLibraryFolder, kLibrary };

// The spellings of GCC, Clang and NVRTC. Each comes before any that it starts with.
constexpr std::pair<std::string_view, FlagRole> kFileFlags[] = {
    {"-I", FlagRole::kFolder},
    {"-iquote", FlagRole::kFolder},
    {"-isystem", FlagRole::kFolder},
    {"-idirafter", FlagRole::kFolder},
    {"-cxx-isystem", FlagRole::kFolder},
    {"--include-path", FlagRole::kFolder},
    {"--include-directory-after", FlagRole::kFolder},
    {"--include-directory", FlagRole::kFolder},
    {"-include", FlagRole::kHeader},
    {"--include", FlagRole::kHeader},
    {"--pre-include", FlagRole::kHeader},
    {"-imacros", FlagRole::kHeader},
    {"--imacros", FlagRole::kHeader},
    {"-D", FlagRole::kMacro},
    {"--define-macro", FlagRole::kMacro},
    {"-L", FlagRole::kLibraryFolder},
    {"-l", FlagRole::kLibrary},
};

// Splits a response file at blanks, outside quotes.
std::vector<std::string> SplitResponseFile(std::string_view text) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\' && i + 1 < text.size()) {
      words.back() += text[++i];
    } else if (quote != 0 ? c == quote : c == '"' || c == '\'') {
      quote = quote != 0 ? 0 : c;
    } else if (quote != 0 || !std::isspace(static_cast<unsigned char>(c))) {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

// The flags as the compiler's own parts get them: out of response files, and out of `-Wp,a,b`.
void UnwrapFlags(const std::vector<std::string>& flags, const Mentions::Read& read, Mentions& found,
                 std::vector<std::string>& words) {
  constexpr size_t kMaxResponseFiles = 64;
  for (const std::string& flag : flags) {
    if (flag.starts_with('@')) {
      if (std::ranges::count(found.data, flag.substr(1)) > 0) continue;
      if (found.data.size() == kMaxResponseFiles) {
        throw InvalidInput("the flags name over {} response files", kMaxResponseFiles);
      }
      const std::string name = found.data.emplace_back(flag.substr(1));
      UnwrapFlags(SplitResponseFile(read(name).value_or("")), read, found, words);
    } else if (flag.starts_with("-W") && flag.find(',') == 3) {
      UnwrapFlags(Split(flag.substr(4), ","), read, found, words);
    } else if (!flag.empty() && !flag.starts_with("-X")) {
      words.push_back(flag);
    }
  }
}

}  // namespace

bool HasHeaderEnding(std::string_view name) {
  constexpr std::string_view kEndings[] = {".h", ".hh", ".hpp", ".cuh", ".inc", ".inl", ".cu"};
  return std::ranges::any_of(kEndings, [&](auto ending) { return name.ends_with(ending); });
}

Mentions Mentions::InSource(std::string_view text) {
  Mentions found;
  const std::string joined = JoinContinuedLines(text);
  // A line in a comment or in a raw string may be taken for a directive, which does no harm.
  for (const std::string_view hash : {"#", "%:"}) {
    for (size_t at = 0; (at = joined.find(hash, at)) != kNowhere; ++at) {
      const size_t last = at == 0 ? kNowhere : joined.find_last_not_of(kBlanks, at - 1);
      const std::string_view before = std::string_view(joined).substr(0, last + 1);
      if (!before.empty() && !before.ends_with('\n') && !before.ends_with("*/")) continue;
      std::string_view rest = std::string_view(joined).substr(at + hash.size());
      AddDirective(found, Trim(TakeDirective(rest)));
      at = joined.size() - rest.size() - 1;
    }
  }
  AddAssemblerFiles(found, joined, ".incbin");
  AddAssemblerFiles(found, joined, ".include");
  return found;
}

Mentions Mentions::InFlags(const std::vector<std::string>& flags, const Read& read) {
  Mentions found;
  std::vector<std::string> words, library_folders, libraries;
  UnwrapFlags(flags, read, found, words);
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto* known = std::ranges::find_if(
        kFileFlags, [&](const auto& flag) { return word->starts_with(flag.first); });
    if (known == std::end(kFileFlags)) {
      // Any other word may be a file, and so may any other flag's value.
      const size_t equals = word->find('=');
      if (!word->starts_with('-')) found.data.push_back(*word);
      if (equals != kNowhere) found.data.push_back(word->substr(equals + 1));
      continue;
    }
    std::string_view value = Trim(std::string_view(*word).substr(known->first.size()));
    if (value.starts_with('=')) Drop(value, 1);
    if (value.empty() && word + 1 != words.end()) value = *++word;
    if (known->second == FlagRole::kFolder) {
      found.folders.emplace_back(value);
    } else if (known->second == FlagRole::kHeader) {
      found.headers.push_back({std::string(value), true});
    } else if (known->second == FlagRole::kMacro) {
      const std::string_view name = TakeWord(value);
      AddMacro(found, name, value.substr(value.starts_with('=')));
    } else {
      (known->second == FlagRole::kLibrary ? libraries : library_folders).emplace_back(value);
    }
  }
  // A shared library's code is no part of the binary.
  for (const std::string& folder : library_folders) {
    for (const std::string& name : libraries) {
      found.data.push_back(name.starts_with(':') ? fmt::format("{}/{}", folder, name.substr(1))
                                                 : fmt::format("{}/lib{}.a", folder, name));
    }
  }
  return found;
}

ComputedNames ComputedNames::Of(std::vector<std::string> computed, const MacroBodies& macros) {
  ComputedNames names;
  std::set<std::string> words, expanded;
  bool pastes = false;
  while (!computed.empty()) {
    for (std::string_view text : std::exchange(computed, {})) {
      pastes |= text.find("##") != kNowhere;
      while (!text.empty()) {
        if (text.starts_with('"')) {
          names.literals.emplace(TakeDelimited(text, '"'));
          continue;
        }
        names.assembled |= text.starts_with('#') || text.starts_with('<');
        std::string_view piece = text.substr(0, text.find_first_of(" \t\"#<>(),="));
        Drop(text, std::max<size_t>(piece.size(), 1));
        if (piece.find_first_of("./") != kNowhere) names.pieces.emplace(piece);
        for (; !piece.empty(); Drop(piece, 1)) words.emplace(TakeWord(piece));
      }
    }
    words.erase("");
    // With `##`, a word may be only the start of a macro's name.
    for (const std::string& word : words) {
      std::set<std::string> reached;
      for (auto macro = macros.lower_bound(word);
           macro != macros.end() &&
           (pastes ? macro->first.starts_with(word) : macro->first == word);
           ++macro) {
        if (expanded.contains(macro->first)) continue;
        reached.insert(macro->first);
        computed.push_back(macro->second);
      }
      expanded.merge(reached);
    }
  }
  return names;
}

}  // namespace warptune
