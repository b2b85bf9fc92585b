#include "tuner/formats/t1_contents.h"

#include "base/text.h"
#include "expr/parser.h"
#include "expr/setting.h"

namespace warptune {
namespace {

// KTT's default threshold, and the difference that its relative comparison always lets pass.
constexpr double kKttThreshold = 1e-4;

std::string FillTypeOf(const Field& buffer) {
  const std::string fill =
      T1Choice(buffer, "FillType", "Constant Random Generator Script BinaryRaw BinaryHDF");
  return fill.empty() ? "Constant" : fill;
}

void AddGenerator(const T1Contents& contents, const std::string& key, const Field& buffer,
                  const DType& dtype, DocumentNode& table) {
  const std::string fill = FillTypeOf(buffer);
  const auto value = buffer.Find("FillValue");
  DocumentNode generator(DocumentNode::Kind::kTable);
  Location where = value.value_or(buffer).where();
  const auto set_range = [&](const Value& low, const Value& high) {
    generator.Add("kind", dtype.is_float() ? "uniform" : "integers");
    generator.Add("low", low);
    generator.Add("high", high);
  };
  if (fill == "Constant") {
    const Value constant = value ? contents.constants.Number(*value) : Value();
    set_range(constant, constant);
  } else if (fill == "Random") {
    const bool scaled = value && value->TextAsNumber() > 0;
    set_range(Value(), scaled ? contents.constants.Number(*value) : Value(int64_t{1}));
    if (const auto seed = buffer.Find("RandomSeed")) {
      contents.translation.Note(*seed, "warptune uses its own");
    }
  } else if (fill == "Generator") {
    const Field source = buffer.Require("DataSource");
    where = source.where();
    where.Blame([&] { ParseExpression(source.Text()); });
    generator.Add("kind", "formula");
    generator.Add("value", source.Text());
  } else if (fill == "BinaryRaw") {
    const Field source = buffer.Require("DataSource");
    where = source.where();
    generator.Add("kind", "file");
    generator.Add("path", (contents.folder / source.Text()).lexically_normal().native());
  } else {
    throw buffer.Require("FillType")
        .where()
        .Complain(fmt::format("'{}' is not supported; save the data, and use BinaryRaw", fill));
  }
  table.Add(key, std::move(generator), where);
}

// Nothing passes that KTT would fail, but for the sum of the two allowances where it is relative.
void AddTolerance(const Field& reference, int64_t count, DocumentNode& table,
                  Translation& translation) {
  const std::string method =
      T1Choice(reference, "ValidationMethod",
               "AbsoluteDifference SideBySideComparison SideBySideRelativeComparison");
  const auto given = reference.Find("ValidationThreshold");
  if (method.empty() && !given) return;
  const double threshold = given ? given->TextAsNumber() : kKttThreshold;
  if (threshold < 0) throw given->where().Complain("must not be negative");

  double absolute = threshold, relative = 0;
  if (method == "SideBySideRelativeComparison") {
    absolute = kKttThreshold;
    relative = threshold;
  } else if (method == "AbsoluteDifference") {
    absolute = threshold / static_cast<double>(count);
    translation.Note(
        reference.Require("ValidationMethod"),
        fmt::format("each element may be off by its share of the total, {:.3g}", absolute));
  }
  DocumentNode tolerance(DocumentNode::Kind::kTable);
  tolerance.Add("absolute", Value(absolute));
  tolerance.Add("relative", Value(relative));
  table.Add("tolerance", std::move(tolerance), given.value_or(reference).where());
}

}  // namespace

std::string T1Choice(const Field& table, std::string_view key, std::string_view choices) {
  const std::string word = table.Text(key);
  if (word.empty()) return "";
  const std::vector<std::string> names = Split(choices, " ");
  return names[table.Require(key).where().Blame([&] { return FindName("value", word, names); })];
}

void T1Contents::AddInput(const Field& argument, const DType& dtype, DocumentNode& table) const {
  AddGenerator(*this, "input", argument, dtype, table);
}

void T1Contents::AddAnswer(const Field& reference, const DType& dtype, int64_t count,
                           DocumentNode& table) const {
  // KTT reads it as an argument, so it may repeat what its target says.
  translation.RefuseUnknownKeys(
      reference,
      "Name TargetName FillType FillValue DataSource RandomSeed ValidationMethod "
      "ValidationThreshold Type TypeSize Size AccessType MemoryType");
  const std::string fill = FillTypeOf(reference);
  if (fill == "Random") {
    throw reference.Require("FillType").where().Complain("no output can equal random numbers");
  }
  if (fill == "Constant" && !reference.Find("FillType")) reference.Require("FillValue");
  AddGenerator(*this, "answer", reference, dtype, table);
  if (fill == "Constant") table.Add("may_be_constant", Value(true));
  // Integers have to be equal, in KTT too.
  if (dtype.is_float()) AddTolerance(reference, count, table, translation);
}

}  // namespace warptune
