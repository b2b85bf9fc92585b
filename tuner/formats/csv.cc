#include "tuner/formats/csv.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "tuner/manifest/formula.h"

namespace warptune {
namespace {

bool LooksLikeFormula(std::string_view text) {
  text = Trim(text);
  return !text.empty() && std::string_view("=+-@").find(text.front()) != std::string_view::npos;
}

std::string CleanCell(std::string cell) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  for (size_t at = 0; (at = cell.find(kNoBreakSpace)) != std::string::npos;) {
    cell.replace(at, kNoBreakSpace.size(), " ");
  }
  if (cell.starts_with('\'') && LooksLikeFormula(std::string_view(cell).substr(1)))
    cell.erase(0, 1);
  return Printable(Trim(cell));
}

}  // namespace

std::vector<CsvRow> ParseCsv(std::string_view text, char delimiter, const std::string& file,
                             int first_line) {
  std::vector<CsvRow> rows;
  CsvRow row{first_line};
  std::string cell;
  bool quoted = false;
  int line = first_line;
  for (size_t i = 0; i <= text.size(); ++i) {
    const char c = i < text.size() ? text[i] : '\n';
    line += c == '\n';
    if (c == '"' && quoted && text.substr(i + 1).starts_with('"')) {
      cell += text[++i];
    } else if (c == '"' && (quoted || Trim(cell).empty())) {
      quoted = !quoted;
    } else if (quoted || (c != delimiter && c != '\n')) {
      cell += c;
    } else {
      row.cells.push_back(CleanCell(std::exchange(cell, "")));
      if (c == delimiter) continue;
      if (!std::ranges::all_of(row.cells, &std::string::empty)) rows.push_back(std::move(row));
      row = {line};
    }
  }
  if (quoted) throw Location{file, row.line}.Complain("a quote is never closed");
  return rows;
}

std::string CsvText(std::string_view text) {
  const bool risky = LooksLikeFormula(text) || text.starts_with('\t') || text.starts_with('\r');
  std::string cell = risky ? "'" : "";
  for (size_t i = 0; i < text.size(); ++i) {
    cell += text[i] == '"' ? "\"\"" : std::string(1, text[i]);
    // Where the locale's delimiter is another, a cell would start here.
    const bool boundary = text[i] == ';' || text[i] == '\t' || text[i] == '\n';
    if (boundary && LooksLikeFormula(text.substr(i + 1))) cell += '\'';
  }
  return cell.find_first_of(",;\"\t\r\n") == std::string::npos ? cell : '"' + cell + '"';
}

}  // namespace warptune
