#include "tuner/formats/translation.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "tuner/formats/text_file.h"

namespace warptune {
namespace {

constexpr size_t kMostListed = 100;  // of notes, and of refusals

// Such as "Comment", "_todo", or BAT's "BenchmarkPath" and "SharedMemoryOriginal".
bool NamesRemark(const std::string& key) {
  static const std::vector<std::string> kWords =
      Split("author benchmark comment description doc license licence note original remark", " ");
  const std::string name = Lower(Trim(key));
  return name.empty() || std::ispunct(static_cast<unsigned char>(name[0])) != 0 ||
         std::ranges::any_of(kWords, [&](const std::string& word) {
           return name.starts_with(word) || name.ends_with(word) || name.ends_with(word + "s");
         });
}

std::string TomlValue(const DocumentNode& node) {
  if (node.kind != DocumentNode::Kind::kArray)
    return node.kind == DocumentNode::Kind::kString ? Quoted(node.text) : node.text;
  constexpr size_t kMostOnOneLine = 80;
  std::vector<std::string> items;
  items.reserve(node.children.size());
  for (const DocumentNode& item : node.children) items.push_back(TomlValue(item));
  const bool fits =
      Join(items).size() <= kMostOnOneLine || node.children[0].kind != DocumentNode::Kind::kString;
  return fits ? "[" + Join(items) + "]" : "[\n  " + Join(items, ",\n  ") + ",\n]";
}

std::string TomlTable(const DocumentNode& table, const std::string& prefix) {
  std::string values, tables;
  for (const DocumentNode& member : table.children) {
    const std::string path = prefix + member.key;
    if (member.kind == DocumentNode::Kind::kTable) {
      tables += "\n[" + path + "]\n" + TomlTable(member, path + ".");
    } else if (!member.children.empty() && member.children[0].kind == DocumentNode::Kind::kTable) {
      for (const DocumentNode& item : member.children) {
        tables += "\n[[" + path + "]]\n" + TomlTable(item, path + ".");
      }
    } else {
      values += member.key + " = " + TomlValue(member) + "\n";
    }
  }
  return values + tables;
}

}  // namespace

void Translation::Note(const Field& field, const std::string& message) {
  if (notes.size() < kMostListed) notes.push_back(Printable(field.where().field + ": " + message));
}

void Translation::Refuse(const Field& field, const std::string& message) {
  Attempt([&] { throw field.where().Complain(message); });
}

void Translation::Attempt(const std::function<void()>& translate_part) try {
  translate_part();
} catch (const Error& error) {
  if (refusals.size() == kMostListed) RequireWhole();
  refusals.push_back(error);
}

void Translation::RefuseUnknownKeys(const Field& table, std::string_view known) {
  const std::vector<std::string> keys = Split(known, " ");
  for (const auto& [key, field] : table.Entries()) {
    if (std::ranges::count(keys, key) > 0) continue;
    if (NamesRemark(key) || (field.node().text.empty() && field.node().children.empty())) {
      Note(field, "is not used");
    } else {
      Refuse(field, fmt::format("unknown key '{}'; {}", key, Suggest(key, keys)));
    }
  }
}

void Translation::NoteUnknownKeys(const Field& table, std::string_view known) {
  const std::vector<std::string> keys = Split(known, " ");
  for (const auto& [key, field] : table.Entries()) {
    if (std::ranges::count(keys, key) > 0 || notes.size() == kMostListed) continue;
    const std::string guess = Suggest(key, keys);
    Note(field, guess.ends_with('?') ? "is not used; " + guess : "is not used");
  }
}

void Translation::RequireWhole() const {
  if (!refusals.empty()) throw Error(refusals.front());
}

std::string Translation::ToToml() const { return TomlTable(manifest, ""); }

}  // namespace warptune
