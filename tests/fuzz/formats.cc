// Other programs' files, and the words on a command line.

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/duration.h"
#include "base/text.h"
#include "proto/endpoint.h"
#include "sweep/shard.h"
#include "tests/fuzz/target.h"
#include "tuner/formats/csv.h"
#include "tuner/formats/gzip_file.h"
#include "tuner/formats/recording.h"
#include "tuner/formats/shape_text.h"
#include "tuner/formats/t1.h"

namespace warptune::fuzz {
namespace {

TextFile Decoded(std::string_view input) { return TextFile::Read(Plant("input", input), 1 << 20); }

void FuzzText(std::string_view input) {
  const TextFile file = Decoded(input);
  Require(file.text.find_first_of(std::string_view("\r\0", 2)) == std::string::npos,
          "text has no CR and no NUL");
  if (input.starts_with("\x1f\x8b")) return;
  GzipWriter packed(Scratch() / "packed", true);
  packed.Write(input);
  packed.Close();
  RequireOf([&] { return TextFile::Read(Scratch() / "packed").text == file.text; },
            "gzip changes nothing");
}

bool Agrees(const DocumentNode& ours, const nlohmann::json& theirs) {
  using Kind = DocumentNode::Kind;
  switch (ours.kind) {
    case Kind::kNull:
      return theirs.is_null();
    case Kind::kBoolean:
      return theirs == (ours.text == "true");
    case Kind::kNumber:  // One that underflows has no value of ours.
      return theirs.is_number() &&
             ParseNumber(ours.text).value_or(Value()).AsFloat() == theirs.get<double>();
    case Kind::kString:
      return theirs == ours.text;
    case Kind::kArray:
      return theirs.is_array() && std::equal(ours.children.begin(), ours.children.end(),
                                             theirs.begin(), theirs.end(), Agrees);
    case Kind::kDate:
      return false;
    case Kind::kTable:
      break;
  }
  std::map<std::string, const DocumentNode*> last;  // nlohmann keeps the last of a repeated key
  for (const DocumentNode& child : ours.children) last[child.key] = &child;
  return theirs.is_object() && theirs.size() == last.size() &&
         std::ranges::all_of(last, [&](const auto& member) {
           return theirs.contains(member.first) && Agrees(*member.second, theirs[member.first]);
         });
}

// Ours takes more than the standard does, so only what nlohmann takes is compared.
void FuzzJson(std::string_view input) {
  const std::string text = " " + Decoded(input).text + "\n";
  DocumentNode ours;
  const bool accepted = Accepts([&] { ours = ParseJson(text, "input").node(); });
  const bool shallow = std::ranges::count(text, '[') + std::ranges::count(text, '{') <= 64;
  if (!shallow || !nlohmann::json::accept(text)) return;
  Require(accepted && ours.complete, "standard JSON is read whole");
  Require(Agrees(ours, nlohmann::json::parse(text)), "it reads as nlohmann reads it");
}

// What an export writes for a cell is read back as that cell.
void FuzzCsv(std::string_view input) {
  for (const CsvRow& row : ParseCsv(input, ',', "input", 1)) {
    std::vector<std::string> written;
    for (const std::string& cell : row.cells) written.push_back(CsvText(cell));
    const auto survives = [&] {
      const std::vector<CsvRow> again = ParseCsv(Join(written, ","), ',', "output", 1);
      return again.size() == 1 && again[0].cells == row.cells;
    };
    RequireOf(survives, "a row survives being written");
  }
}

void FuzzResults(std::string_view input) {
  const Recordings read = Recordings::Parse(Decoded(input), "input");
  for (const Recording& part : read.parts) {
    for (const v1::Trial& trial : part.trials) {
      const double time_us = trial.timing().median_us();
      Require(trial.has_failure() || (time_us > 0 && std::isfinite(time_us)), "a time is positive");
      Require(std::isfinite(trial.compile_ms()), "a compile time is finite");
    }
  }
  const std::string t4 = WriteT4(read);
  Require(nlohmann::json::accept(t4), "a T4 export is standard JSON");
  RequireOf([&] { return Recordings::Parse({t4}, "t4").size() == read.size(); },
            "a T4 export is imported whole");
  WriteCsvResults(read);
}

void FuzzT1(std::string_view input) {
  [[maybe_unused]] static const fs::path source = Plant("kernel.cu", "// empty");
  const fs::path file = Plant("input.json", input);
  ReadT1Space(file);
  OpenTemplate(file);
}

void FuzzWords(std::string_view input) {
  const std::string text(input);
  if (const auto seconds = ParseSeconds(text)) {
    Require(*seconds >= 0 && *seconds <= 1e9, "a clock can hold a duration");
    Require(text.find('\0') == std::string::npos, "a duration is the whole text");
  }
  if (const auto number = ParseNumber(text)) {
    Require(number->AsFloat() == std::strtod(text.c_str(), nullptr), "a number is strtod's");
  }
  Require(nlohmann::json::accept(Quoted(Printable(text))), "printable text is valid UTF-8");
  Suggest(text, {"dtype", "shape"});
  Accepts(
      [&] { Require(text.starts_with(HostOf(text) + ":"), "an address starts with its host"); });
  Accepts([&] {
    const Shard shard = Shard::Parse(text);
    Require(shard.index >= 0 && shard.index < shard.count, "a shard is one of its count");
  });
  v1::Query query;
  ParseShape(text, query);
}

}  // namespace

std::vector<Target> FormatTargets() {
  return {{"text", FuzzText},       {"json", FuzzJson}, {"csv", FuzzCsv},
          {"results", FuzzResults}, {"t1", FuzzT1},     {"words", FuzzWords}};
}

}  // namespace warptune::fuzz
