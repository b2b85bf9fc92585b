#include "tuner/formats/json.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "tuner/formats/text_file.h"

namespace warptune {
namespace {

using Kind = DocumentNode::Kind;

constexpr size_t kMaxJsonValues = 50'000'000;

// Counting takes no memory, and a value takes many times its text's.
void CheckValueCount(std::string_view text, const std::string& file) {
  if (text.size() <= kMaxJsonValues) return;
  size_t values = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    i += c == '\\';
    in_string ^= c == '"';
    values += !in_string && (c == ',' || c == '[' || c == '{');
    if (values > kMaxJsonValues) throw InvalidInput("{} has over {} values", file, kMaxJsonValues);
  }
}

// Also one that is not finite, or that no double holds.
bool SpellsNumber(std::string_view word) {
  if (ParseNumber(word) || word == "NaN" || word == "Infinity" || word == "-Infinity") return true;
  double ignored = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), ignored);
  return error == std::errc::result_out_of_range && end == word.end();
}

class JsonParser {
 public:
  JsonParser(std::string_view text, const std::string& file) : rest_(text), file_(file) {}

  DocumentNode Document() {
    DocumentNode root;
    if (!ReadValue(root, 0)) throw Complain("the file ends in the middle of a value");
    if (SkipSpace()) throw Complain("there is more after the end of the JSON value");
    return root;
  }

 private:
  static constexpr int kMaxDepth = 64;

  Error Complain(const std::string& message) const {
    return Location{file_, line_}.Complain(message);
  }

  Error Unexpected(std::string_view wanted) const {
    const std::string_view found = rest_.substr(0, std::min<size_t>(rest_.find('\n'), 20));
    const bool comment = found.starts_with("//") || found.starts_with("/*") || found[0] == '#';
    return Complain(comment ? "JSON has no comments"
                            : fmt::format("expected {}, got {}", wanted, Printable(found)));
  }

  // Returns whether anything is left.
  bool SkipSpace() {
    const size_t length = std::min(rest_.find_first_not_of(" \t\n"), rest_.size());
    line_ += static_cast<int>(std::ranges::count(rest_.substr(0, length), '\n'));
    rest_.remove_prefix(length);
    return !rest_.empty();
  }

  bool Skip(char c) {
    if (!SkipSpace() || rest_[0] != c) return false;
    rest_.remove_prefix(1);
    return true;
  }

  // These return false if the text ends before there is anything to keep.
  bool ReadValue(DocumentNode& node, int depth) {
    if (!SkipSpace()) return false;
    node.line = line_;
    if (Skip('"')) {
      node.kind = Kind::kString;
      return ReadString(node.text);
    }
    if (rest_[0] != '[' && rest_[0] != '{') return ReadWord(node);
    if (depth == kMaxDepth) {
      throw Complain(fmt::format("the JSON is nested too deeply: over {} levels", kMaxDepth));
    }
    node.kind = rest_[0] == '[' ? Kind::kArray : Kind::kTable;
    rest_.remove_prefix(1);
    node.complete = ReadChildren(node, depth + 1);
    return true;
  }

  // A comma may trail: Kernel Tuner leaves one, and people then add the closing braces.
  bool ReadChildren(DocumentNode& node, int depth) {
    const bool is_object = node.kind == Kind::kTable;
    const char closer = is_object ? '}' : ']';
    while (!Skip(closer)) {
      DocumentNode child;
      if ((is_object && !ReadKey(child.key)) || !ReadValue(child, depth)) return false;
      node.children.push_back(std::move(child));
      if (!Skip(',') && SkipSpace() && rest_[0] != closer) {
        throw Unexpected(fmt::format("',' or '{}'", closer));
      }
    }
    return true;
  }

  bool ReadKey(std::string& key) {
    if (!SkipSpace()) return false;
    if (!Skip('"')) throw Unexpected("a key in double quotes");
    if (!ReadString(key) || !SkipSpace()) return false;
    if (!Skip(':')) throw Unexpected("':'");
    return true;
  }

  bool ReadString(std::string& text) {
    while (true) {
      const size_t stop = rest_.find_first_of("\"\\\n");
      text += rest_.substr(0, stop);
      rest_.remove_prefix(std::min(stop, rest_.size()));
      if (rest_.empty()) return false;
      if (rest_[0] == '\n') throw Complain("a string lacks its closing quote");
      if (Skip('"')) return true;
      if (!ReadEscapes(text)) return false;
    }
  }

  // Reads a run of them, since two may be one character.
  bool ReadEscapes(std::string& text) {
    constexpr std::string_view kLetters = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
    std::string utf16 = "\xfe\xff";
    while (rest_.starts_with('\\')) {
      const size_t length = rest_.starts_with("\\u") ? 6 : 2;
      if (rest_.size() < length) {
        rest_ = {};
        return false;
      }
      uint16_t unit = 0;
      if (const size_t known = kLetters.find(rest_[1]); known != std::string_view::npos) {
        unit = static_cast<uint8_t>(kMeanings[known]);
      } else if (const char* end = rest_.data() + length;
                 length == 2 || std::from_chars(end - 4, end, unit, 16).ptr != end) {
        throw Unexpected("an escape such as \\\\ or \\u00e9");
      }
      utf16 += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
      rest_.remove_prefix(length);
    }
    text += FromUtf16(std::move(utf16));
    return true;
  }

  bool ReadWord(DocumentNode& node) {
    const size_t length = rest_.find_first_of(",]} \t\n");
    if (length == std::string_view::npos) {
      rest_ = {};
      return false;
    }
    const std::string_view word = rest_.substr(0, length);
    if (word == "true" || word == "false") {
      node.kind = Kind::kBoolean;
    } else if (SpellsNumber(word)) {
      node.kind = Kind::kNumber;
    } else if (word != "null") {
      throw Unexpected("a JSON value");
    }
    node.text = word;
    rest_.remove_prefix(length);
    return true;
  }

  std::string_view rest_;
  const std::string& file_;
  int line_ = 1;
};

}  // namespace

Field ParseJson(std::string_view text, const std::string& file) {
  CheckValueCount(text, file);
  DocumentNode root = JsonParser(text, file).Document();
  const int line = root.line;
  return {std::move(root), {file, line}, "an object"};
}

}  // namespace warptune
