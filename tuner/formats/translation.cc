#include "tuner/formats/translation.h"

#include "base/text.h"
#include "tuner/formats/text_file.h"

namespace warptune {
namespace {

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
  notes.push_back(field.where().field + ": " + message);
}

void Translation::Refuse(const Field& field, const std::string& message) {
  refusals.push_back(field.where().Complain(message));
}

std::string Translation::ToToml() const { return TomlTable(manifest, ""); }

}  // namespace warptune
