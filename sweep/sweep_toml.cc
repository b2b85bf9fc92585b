#include "base/text.h"
#include "sweep/sources.h"
#include "tuner/formats/shape_text.h"
#include "tuner/manifest/toml.h"

namespace warptune {
namespace {

// One [[sweep]] table, which has whatever the top of the file says unless it says otherwise.
class SweepTable {
 public:
  SweepTable(const Field& table, const Field& top, Vocabulary names, const v1::Query& defaults)
      : table_(table), top_(top), names_(std::move(names)), requests_(1) {
    *requests_[0].mutable_query() = defaults;
  }

  std::vector<SweepItem> Expand(TemplateFinder& templates) && {
    for (const std::string& name : SweepSettings()) {
      if (const auto field = Find(name)) {
        field->where().Blame([&] { ApplySetting(name, field->Literal().Text(), requests_[0]); });
      }
    }
    Vary(Find("dtypes", "dtype"),
         [](const Field& dtype, v1::Query& query) { query.set_dtype(dtype.String()); });
    for (const auto& [name, field] : Options()) {
      Vary(field, [&](const Field& value, v1::Query& query) {
        (*query.mutable_options())[name] = value.Literal().Text();
      });
    }
    Vary(Find("shapes"), [&](const Field& shape, v1::Query& query) { Read(shape, query); });
    if (const auto grid = Find("grid")) CrossWithGrid(*grid);
    Vary(Find("templates", "template"), [&](const Field& name, v1::Query& query) {
      const std::string text = name.String();
      name.where().Blame([&] { query.set_template_name(templates.Find(text).name()); });
    });

    const Location where{table_.where().file, table_.where().line};
    std::vector<SweepItem> items;
    for (v1::TuneRequest& request : requests_) {
      v1::Query& query = *request.mutable_query();
      if (query.template_name().empty()) throw where.Complain("'template' is missing");
      where.Blame([&] { SpellAs(templates.Find(query.template_name()), query); });
      items.push_back({std::move(request), fmt::format("{}:{}", where.file, where.line)});
    }
    return items;
  }

 private:
  std::optional<Field> Find(const std::string& key, const std::string& synonym = "") const {
    for (const Field* place : {&table_, &top_}) {
      const auto field = place->Find(key), other = place->Find(synonym);
      if (field && other) throw other->where().Complain(fmt::format("'{}' is given too", key));
      if (field || other) return field ? field : other;
    }
    return std::nullopt;
  }

  std::map<std::string, Field> Options() const {
    std::map<std::string, Field> options;
    for (const Field* place : {&table_, &top_}) {
      for (auto& entry : place->Entries("options")) options.insert(std::move(entry));
    }
    return options;
  }

  void Keep(v1::TuneRequest request, std::vector<v1::TuneRequest>& kept) const {
    table_.where().Limit(kept.size() + 1, kMaxSweepItems, "problems");
    kept.push_back(std::move(request));
  }

  // Replaces each request with a copy for each of the field's items.
  void Vary(const std::optional<Field>& field,
            const std::function<void(const Field&, v1::Query&)>& apply) {
    if (!field) return;
    const std::vector<Field> choices = field->Items();
    if (choices.empty()) throw field->where().Complain("the list is empty");
    std::vector<v1::TuneRequest> varied;
    for (const v1::TuneRequest& request : requests_) {
      for (const Field& choice : choices) {
        Keep(request, varied);
        apply(choice, *varied.back().mutable_query());
      }
    }
    requests_ = std::move(varied);
  }

  void Read(const Field& shape, v1::Query& query) const {
    const auto size = [&](const Field& field) {
      return field.ToFormula(names_).EvaluateInteger({});
    };
    if (shape.is_string()) {
      shape.where().Blame([&] { ParseShape(shape.String(), query); });
    } else if (shape.is_table()) {
      for (const auto& [name, field] : shape.Entries())
        (*query.mutable_shape())[name] = size(field);
    } else {
      for (const Field& field : shape.Items()) query.add_dimensions(size(field));
    }
  }

  // Each dimension's formulas see the dimensions before it.
  void CrossWithGrid(const Field& grid) {
    for (const auto& [name, field] : grid.Entries()) {
      std::vector<Formula> formulas;
      for (const Field& item : field.Items()) formulas.push_back(item.ToFormula(names_));
      field.where().Blame([&] { names_.Declare(name); });
      std::vector<v1::TuneRequest> crossed;
      for (const v1::TuneRequest& request : requests_) {
        if (request.query().shape().contains(name)) {
          throw field.where().Complain("the shapes give this dimension too");
        }
        for (const int64_t size : Sizes(formulas, request.query())) {
          Keep(request, crossed);
          (*crossed.back().mutable_query()->mutable_shape())[name] = size;
        }
      }
      if (crossed.empty()) throw field.where().Complain("the list is empty");
      requests_ = std::move(crossed);
    }
  }

  static std::vector<int64_t> Sizes(const std::vector<Formula>& formulas, const v1::Query& query) {
    Scope scope;
    for (const auto& [name, size] : query.shape()) scope.Set(name, Value(int64_t{size}));
    std::vector<int64_t> sizes;
    for (const Formula& formula : formulas) {
      const Value value = formula.Evaluate(scope);
      for (const Value& size : value.is_list() ? value.AsList() : Value::List{value}) {
        sizes.push_back(formula.where.Blame([&] { return size.AsInteger(); }));
      }
      formula.where.Limit(sizes.size(), kMaxSweepItems, "problems");
    }
    return sizes;
  }

  const Field& table_;
  const Field& top_;
  Vocabulary names_;
  std::vector<v1::TuneRequest> requests_;
};

}  // namespace

std::vector<SweepItem> ReadSweepToml(const std::string& text, const std::string& file,
                                     const v1::Query& defaults, TemplateFinder& templates) {
  const Field top = ParseToml(text, file);
  std::vector<std::string> keys = {"template", "templates", "dtype", "dtypes",
                                   "options",  "shapes",    "grid"};
  keys.insert(keys.end(), SweepSettings().begin(), SweepSettings().end());
  const std::vector<Field> tables = top.Items("sweep");
  for (const Field& table : tables) table.AllowOnly(keys);
  keys.insert(keys.end(), {"sweep", "derived"});
  top.AllowOnly(keys);
  Vocabulary names;
  for (const auto& [name, field] : top.Entries("derived")) {
    const Formula formula = field.ToFormula(names);
    field.where().Blame([&] { names.Define(name, Constant(formula.Evaluate({}))); });
  }
  if (tables.empty()) return SweepTable(top, top, names, defaults).Expand(templates);

  std::vector<SweepItem> items;
  for (const Field& table : tables) {
    for (SweepItem& item : SweepTable(table, top, names, defaults).Expand(templates)) {
      items.push_back(std::move(item));
    }
    table.where().Limit(items.size(), kMaxSweepItems, "problems");
  }
  return items;
}

}  // namespace warptune
