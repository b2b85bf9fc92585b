#include "tuner/formats/csv.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "tuner/manifest/formula.h"

namespace warptune {
namespace {

// Titles may come first, so a header is looked for: down to this line, and this far into each.
constexpr int kMaxCsvHeaderLine = 50;
constexpr size_t kMaxCsvHeaderBytes = 64 << 10;

// A spreadsheet can hold no more columns than this, nor longer cells.
constexpr size_t kMaxCsvColumns = 16'384;
constexpr size_t kMaxCsvCellBytes = 128 << 10;
constexpr size_t kMaxCsvCells = 50'000'000;

// Puts an apostrophe wherever a spreadsheet could see a formula start, or takes those out again.
// Where the locale's delimiter is another, a cell can start in the middle of the text.
std::string SetFormulaGuards(std::string_view text, bool guarded) {
  const auto is_among = [](char c, std::string_view set) { return std::ranges::count(set, c) > 0; };
  std::string reversed;
  bool formula = false;  // from here on
  for (size_t i = text.size(); i-- > 0;) {
    if (!is_among(text[i], " \t\r\n'")) formula = is_among(text[i], "=+-@");
    const bool starts = formula && (i == 0 || is_among(text[i - 1], ";\t\n"));
    if (guarded || !starts || text[i] != '\'') reversed += text[i];
    if (guarded && starts) reversed += '\'';
  }
  return {reversed.rbegin(), reversed.rend()};
}

std::string CleanCell(std::string_view raw) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  std::string cell;
  for (size_t at = 0; (at = raw.find(kNoBreakSpace)) != std::string_view::npos;) {
    cell.append(raw.substr(0, at)).append(" ");
    raw.remove_prefix(at + kNoBreakSpace.size());
  }
  cell += raw;
  if (cell.find('\'') != std::string::npos) cell = SetFormulaGuards(cell, false);
  return Printable(Trim(cell), kMaxCsvCellBytes);
}

// Counting takes no memory, and a cell takes many times its text's.
void CheckCellCount(std::string_view text, char delimiter, const std::string& file) {
  if (text.size() <= kMaxCsvCells) return;
  size_t cells = 0;
  for (const char c : text) {
    cells += c == delimiter || c == '\n';
    if (cells > kMaxCsvCells) throw InvalidInput("{} has over {} cells", file, kMaxCsvCells);
  }
}

}  // namespace

std::vector<CsvRow> ParseCsv(std::string_view text, char delimiter, const std::string& file,
                             int first_line, size_t max_rows) {
  CheckCellCount(text, delimiter, file);
  std::vector<CsvRow> rows;
  CsvRow row{first_line};
  const auto complain = [&](const std::string& message) {
    return Location{file, row.line}.Complain(message);
  };
  std::string cell;
  bool quoted = false, blank = true;  // of the cell so far
  int line = first_line;
  for (size_t i = 0; i <= text.size(); ++i) {
    const char c = i < text.size() ? text[i] : '\n';
    line += c == '\n';
    const bool doubled = c == '"' && quoted && text.substr(i + 1).starts_with('"');
    if (c == '"' && !doubled && (quoted || blank)) {
      quoted = !quoted;
    } else if (quoted || (c != delimiter && c != '\n')) {
      if (cell.size() == kMaxCsvCellBytes) {
        throw complain(fmt::format("a cell is over {}{}", FormatBytes(kMaxCsvCellBytes),
                                   quoted ? ", or a quote is never closed" : ""));
      }
      cell += c;
      blank = blank && Trim({&c, 1}).empty();
      i += doubled;
    } else {
      if (row.cells.size() == kMaxCsvColumns) {
        throw complain(fmt::format("there are over {} columns", kMaxCsvColumns));
      }
      row.cells.push_back(CleanCell(std::exchange(cell, "")));
      blank = true;
      if (c == delimiter) continue;
      if (!std::ranges::all_of(row.cells, &std::string::empty)) {
        if (rows.size() == max_rows)
          throw complain(fmt::format("there are over {} rows", max_rows));
        rows.push_back(std::move(row));
      }
      row = {line};
    }
  }
  if (quoted) throw complain("a quote is never closed");
  return rows;
}

std::optional<CsvTable> FindCsvTable(std::string_view text, const std::string& file,
                                     const KnownHeadings& count_known, size_t max_rows) {
  struct {
    size_t known = 0;
    std::string_view text;
    char delimiter = ',';
    int line = 0;
  } best;
  for (int line = 1; line <= kMaxCsvHeaderLine && !text.empty(); ++line) {
    const size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
    std::string unquoted(text.substr(0, std::min(end, kMaxCsvHeaderBytes)));
    std::erase(unquoted, '"');
    for (const char delimiter : {',', ';', '\t', '|', ' '}) {
      std::vector<std::string> cells = Split(unquoted, {&delimiter, 1});
      std::ranges::transform(cells, cells.begin(), CleanCell);
      std::erase(cells, "");
      const size_t known = count_known(cells);
      // Any title has spaces, and may well have a heading among its words.
      const bool prose = delimiter == ' ' && known < cells.size();
      if (known > best.known && !prose) best = {known, text, delimiter, line};
    }
    text.remove_prefix(end);
  }
  if (best.known == 0) return std::nullopt;
  CsvTable table{best.delimiter, ParseCsv(best.text, best.delimiter, file, best.line, max_rows)};
  if (best.delimiter == ' ') {
    for (CsvRow& row : table.rows) std::erase(row.cells, "");
  }
  return table;
}

RowLabel ClassifyRowLabel(std::string_view label) {
  const std::vector<std::string> words = Split(Lower(label), " :()*=");
  const auto is_among = [](const std::string& word, std::string_view list) {
    return std::ranges::count(Split(list, " "), word) > 0;
  };
  constexpr std::string_view kTotals = "total totals subtotal subtotals sub-total";
  if (words.empty()) return RowLabel::kPlain;
  // "Total (3 rows)", "Grand total", and a spreadsheet's "attention Total".
  if (is_among(words[0], kTotals) || (words.size() == 2 && is_among(words[1], kTotals))) {
    return RowLabel::kTotal;
  }
  const bool statistic = words.size() == 1 && is_among(words[0], "sum average avg mean median");
  return statistic ? RowLabel::kStatistic : RowLabel::kPlain;
}

std::string CsvText(std::string_view text) {
  std::string cell;
  for (const char c : SetFormulaGuards(text, true)) cell.append(c == '"' ? 2 : 1, c);
  if (cell.starts_with('\t') || cell.starts_with('\r')) cell.insert(0, "'");
  return cell.find_first_of(",;\"\t\r\n") == std::string::npos ? cell : '"' + cell + '"';
}

}  // namespace warptune
