#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warptune {

struct CsvRow {
  int line;
  std::vector<std::string> cells;  // trimmed
};

// The rows that are not blank. Throws InvalidInput, with the line, for a quote that is left open,
// and past the limits on rows, columns, cells and a cell's size.
std::vector<CsvRow> ParseCsv(std::string_view text, char delimiter, const std::string& file,
                             int first_line, size_t max_rows = SIZE_MAX);

struct CsvTable {
  char delimiter;
  std::vector<CsvRow> rows;  // the header, and those below it
};

using KnownHeadings = std::function<size_t(const std::vector<std::string>& cells)>;

// Parses from the header on. That is the first line, with the first delimiter, in which the most
// headings are known. Nothing if there is none.
std::optional<CsvTable> FindCsvTable(std::string_view text, const std::string& file,
                                     const KnownHeadings& count_known, size_t max_rows = SIZE_MAX);

// What a row's label says of it. A statistic, such as "mean", may as well be an operation's name.
enum class RowLabel { kPlain, kTotal, kStatistic };
RowLabel ClassifyRowLabel(std::string_view label);

// A cell that a spreadsheet shows as this text, and never takes for a formula. ParseCsv undoes it.
std::string CsvText(std::string_view text);

}  // namespace warptune
