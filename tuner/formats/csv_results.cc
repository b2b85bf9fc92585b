#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <span>

#include "base/text.h"
#include "expr/setting.h"
#include "tuner/formats/csv.h"
#include "tuner/formats/recording.h"

namespace warptune {
namespace {

// The columns that are not parameters. An export has those before kBench.
enum Column {
  kTime,
  kStatus,
  kCompile,
  kTemplate,
  kKernel,
  kProblem,
  kDevice,
  kBench,
  kBlocks,
  kThreads,
  kShared,
  kColumns
};
constexpr std::array<std::string_view, kColumns> kColumnNames = {
    "time_ms",   "status",   "compile_ms",    "wt_template",    "wt_kernel",          "wt_problem",
    "wt_device", "bench_ms", "launch.blocks", "launch.threads", "launch.shared_bytes"};

// A heading that starts so names a part of the problem.
constexpr std::string_view kSizePrefix = "shape.", kOptionPrefix = "option.";

// "Time (ms)" is "time_ms".
std::string CanonicalName(std::string_view heading) {
  return Join(Split(Lower(heading), " _-()[]"), "_");
}

// After the time, a column is as likely to hold another measurement, or remarks. Taken for a
// parameter, it would make each row a configuration of its own.
constexpr const char* kUnlikeParameter =
    "does not look like a parameter; remove the column, or put it before time_ms if it is one";

bool NamesParameter(const std::string& heading) {
  static const std::vector<std::string> kOtherEndings = Split(
      "ms us ns time timestamp date flops gflops tflops gbps speedup stddev energy power comment "
      "comments description note notes remark remarks",
      " ");
  const std::string name = CanonicalName(heading);
  return IsIdentifier(heading) &&
         std::ranges::count(kOtherEndings, name.substr(name.rfind('_') + 1)) == 0;
}

// pandas and R write their row numbers first, under no heading. Read back and saved again, pandas'
// become "Unnamed: 0".
bool HeadsIndex(const std::string& heading) {
  return heading.empty() || heading.starts_with("Unnamed: ");
}

bool IsWholeOrWord(const Value& value) {
  if (value.is_string()) return IsIdentifier(value.AsString());
  return value.AsFloat() == std::trunc(value.AsFloat());
}

class ResultTable {
 public:
  ResultTable(const CsvRow& header, char delimiter, const std::string& file)
      : file_(file), headings_(header.cells), delimiter_(delimiter) {
    std::set<std::string> seen;
    index_columns_ = std::ranges::find_if_not(headings_, HeadsIndex) - headings_.begin();
    for (size_t i = index_columns_; i < headings_.size(); ++i) {
      if (headings_[i].empty()) continue;
      const Location where{file, header.line, headings_[i]};
      const size_t known =
          std::ranges::find(kColumnNames, CanonicalName(headings_[i])) - kColumnNames.begin();
      if (!seen.emplace(known < kColumns ? kColumnNames[known] : headings_[i]).second) {
        throw where.Complain("there are two such columns");
      }
      if (known < kColumns) {
        places_[known] = i;
      } else if (Lower(headings_[i]).starts_with(kSizePrefix)) {
        sizes_.push_back(i);
      } else if (Lower(headings_[i]).starts_with(kOptionPrefix)) {
        options_.push_back(i);
      } else if (Lower(headings_[i]).starts_with("launch.")) {
        throw where.Complain("a launch has only blocks, threads and shared_bytes");
      } else if (places_[kTime] && !NamesParameter(headings_[i])) {
        throw where.Complain(kUnlikeParameter);
      } else {
        parameters_.push_back(i);
      }
    }
    const Location where{file, header.line};
    if (!places_[kTime]) throw where.Complain("time_ms is inside another heading's quotes");
    if (parameters_.empty() && !places_[kKernel]) {
      throw where.Complain("there is no parameter's column");
    }
  }

  // Whether it sums up other rows: its index says so, or it has "Total" or "mean" where the first
  // row has a number.
  bool IsSummary(const CsvRow& row, const CsvRow& first) const {
    for (size_t i = 0; i < std::min(row.cells.size(), first.cells.size()); ++i) {
      const std::string& cell = row.cells[i];
      if (cell.empty() || ParseNumber(cell)) continue;
      const RowLabel label = ClassifyRowLabel(cell);
      if (i < index_columns_) return label != RowLabel::kPlain || ParseNumber(first.cells[i]);
      if (label != RowLabel::kPlain && ParseNumber(first.cells[i])) return true;
    }
    return false;
  }

  void Read(const CsvRow& row, Recordings& recordings) const {
    CheckShape(row);
    v1::Trial trial;
    trial.mutable_candidate()->set_kernel(Cell(row, kKernel));
    for (const size_t place : parameters_) {
      // An export of several kernels has a column for the parameters of each.
      if (row.cells[place].empty() && places_[kKernel]) continue;
      const Value value = Setting(row, place);
      if (place > *places_[kTime] && !IsWholeOrWord(value)) {
        throw Where(row, place).Complain(kUnlikeParameter);
      }
      (*trial.mutable_candidate()->mutable_config())[headings_[place]] = value.ToProto();
    }
    if (!IsBlank(Cell(row, kCompile)))
      trial.set_compile_ms(Number(row, *places_[kCompile]).AsFloat());
    ReadOutcome(row, trial);
    ReadLaunch(row, trial);
    v1::Problem problem = ReadProblem(row);
    const std::string text =
        fmt::format("{} {} {}", Cell(row, kProblem), FormatSizes(problem.shape()),
                    FormatSettings(problem.options()));
    const bool has_columns = !sizes_.empty() || !options_.empty();
    const Subject subject{Cell(row, kTemplate),
                          has_columns ? std::string(Trim(text)) : Cell(row, kProblem),
                          Cell(row, kDevice)};
    recordings.Add(subject, std::move(trial)).problem = std::move(problem);
  }

 private:
  static bool IsBlank(const std::string& cell) {
    static const std::set<std::string> kBlanks = {"",     "-",   "na",   "n/a",
                                                  "#n/a", "nan", "null", "none"};
    return kBlanks.contains(Lower(cell));
  }

  Location Where(const CsvRow& row, size_t place) const {
    return {file_, row.line, headings_[place]};
  }

  std::string Cell(const CsvRow& row, Column column) const {
    return places_[column] && *places_[column] < row.cells.size() ? row.cells[*places_[column]]
                                                                  : "";
  }

  void CheckShape(const CsvRow& row) const {
    const Location where{file_, row.line};
    if (row.cells == headings_) throw where.Complain("the header appears again");
    size_t last_needed = std::max(*places_[kTime], places_[kStatus].value_or(0));
    for (const std::vector<size_t>* places : {&parameters_, &sizes_, &options_}) {
      if (!places->empty()) last_needed = std::max(last_needed, places->back());
    }
    if (row.cells.size() <= last_needed) {
      throw where.Complain(fmt::format("the row has {} cells, and the header {}", row.cells.size(),
                                       headings_.size()));
    }
    for (size_t i = index_columns_; i < row.cells.size(); ++i) {
      if (row.cells[i].empty() || (i < headings_.size() && !headings_[i].empty())) continue;
      throw where.Complain(fmt::format(
          "cell {} has no heading{}", i + 1,
          i >= headings_.size() && delimiter_ == ',' ? "; a decimal comma needs quotes" : ""));
    }
  }

  // Semicolons come from the locales that write decimal commas. Elsewhere, 1,234 could be either.
  Value Number(const CsvRow& row, size_t place) const {
    const std::string& cell = row.cells[place];
    std::string pointed = cell;
    std::ranges::replace(pointed, ',', '.');
    const std::optional<Value> number = ParseNumber(pointed);
    if (!number) {
      throw Where(row, place)
          .Complain(fmt::format(
              "expected a plain number, without a unit or thousands separators, got '{}'", cell));
    }
    const size_t comma = cell.find(',');
    if (delimiter_ != ';' && comma <= 3 && cell.size() == comma + 4 && cell[0] != '0') {
      throw Where(row, place)
          .Complain(fmt::format(
              "the comma in '{}' could mark decimals or thousands; use a decimal point", cell));
    }
    return *number;
  }

  int64_t Whole(const CsvRow& row, size_t place, int64_t least) const {
    const double number = Number(row, place).AsFloat();
    if (number != std::trunc(number) || number < static_cast<double>(least) || number > 0x1p53) {
      throw Where(row, place)
          .Complain(
              fmt::format("expected a whole number from {} up, got '{}'", least, row.cells[place]));
    }
    return static_cast<int64_t>(number);
  }

  v1::Problem ReadProblem(const CsvRow& row) const {
    v1::Problem problem;
    for (const size_t place : sizes_) {
      (*problem.mutable_shape())[headings_[place].substr(kSizePrefix.size())] =
          Whole(row, place, 1);
    }
    for (const size_t place : options_) {
      if (row.cells[place].empty()) throw Where(row, place).Complain("the option has no value");
      (*problem.mutable_options())[headings_[place].substr(kOptionPrefix.size())] =
          Setting(row, place).ToProto();
    }
    return problem;
  }

  void ReadLaunch(const CsvRow& row, v1::Trial& trial) const {
    const auto read = [&](Column column, int64_t otherwise) {
      return IsBlank(Cell(row, column)) ? otherwise : Whole(row, *places_[column], 0);
    };
    if (IsBlank(Cell(row, kBlocks))) return;
    trial.mutable_launch()->set_blocks(read(kBlocks, 0));
    trial.mutable_launch()->set_threads(read(kThreads, 1));
    trial.mutable_launch()->set_shared_bytes(read(kShared, 0));
  }

  Value Setting(const CsvRow& row, size_t place) const {
    const std::string& cell = row.cells[place];
    if (cell.empty()) throw Where(row, place).Complain("the parameter has no value");
    if (Lower(cell) == "true" || Lower(cell) == "false") return Value(Lower(cell) == "true");
    const bool numeric = cell.find_first_not_of("0123456789+-.,eE ") == std::string::npos &&
                         cell.find_first_of("0123456789") != std::string::npos &&
                         !IsIdentifier(cell);
    return numeric ? Number(row, place) : Value(cell);
  }

  void ReadOutcome(const CsvRow& row, v1::Trial& trial) const {
    const std::string status = Lower(Cell(row, kStatus));
    const size_t time = *places_[kTime];
    if (const auto failure = FailureNamed(status)) {
      *trial.mutable_failure() = *failure;
    } else if (!status.empty() && status != "ok") {
      throw Where(row, *places_[kStatus])
          .Complain(fmt::format("unknown value '{}'; {}", status,
                                Suggest(status, {"ok", "compile_error", "runtime_error"})));
    } else if (!IsBlank(row.cells[time])) {
      SetTime(trial, Number(row, time).AsFloat() * 1e3, Where(row, time));
    } else if (status.empty()) {
      trial.mutable_failure()->set_kind(v1::Failure::LAUNCH_ERROR);
    } else {
      throw Where(row, time).Complain("there is no time, but the status is 'ok'");
    }
  }

  const std::string& file_;
  std::vector<std::string> headings_;
  char delimiter_;
  size_t index_columns_ = 0;
  std::array<std::optional<size_t>, kColumns> places_;
  std::vector<size_t> parameters_, sizes_, options_;
};

}  // namespace

Recordings ReadCsvResults(std::string_view text, const std::string& file) {
  const auto found = FindCsvTable(text, file, [](const std::vector<std::string>& cells) {
    return cells.size() > 1 && std::ranges::count(cells, kColumnNames[kTime], CanonicalName) > 0;
  });
  if (!found) {
    throw InvalidInput(
        "{} does not start as JSON does, and has no CSV header with a time_ms column", file);
  }
  const auto& [delimiter, rows] = *found;
  const ResultTable table(rows.front(), delimiter, file);
  Recordings recordings;
  for (size_t i = 1; i < rows.size(); ++i) {
    if (!table.IsSummary(rows[i], rows[1])) table.Read(rows[i], recordings);
  }
  return recordings;
}

std::string WriteCsvResults(const Recordings& recordings) {
  std::set<std::string> parameters;
  for (const Recording& part : recordings.parts) {
    for (const v1::Trial& trial : part.trials) {
      for (const auto& setting : trial.candidate().config()) parameters.insert(setting.first);
    }
  }
  std::string text;
  for (const std::string& name : parameters) text += CsvText(name) + ",";
  text += Join(std::span(kColumnNames).first(kBench), ",") + "\n";

  for (const auto& [subject, trials, problem] : recordings.parts) {
    for (const v1::Trial& trial : trials) {
      const auto& config = trial.candidate().config();
      for (const std::string& name : parameters) {
        const Value value = config.contains(name) ? Value(config.at(name)) : Value("");
        text += (value.is_number() ? value.Text() : CsvText(value.Text())) + ",";
      }
      text += trial.has_timing() ? fmt::format("{:.9g},ok", trial.timing().median_us() / 1e3)
                                 : "," + Lower(v1::Failure::Kind_Name(trial.failure().kind()));
      text += fmt::format(",{:.6g},{},{},{},{}\n", trial.compile_ms(), CsvText(subject.name),
                          CsvText(trial.candidate().kernel()), CsvText(subject.problem),
                          CsvText(subject.device));
    }
  }
  return text;
}

}  // namespace warptune
