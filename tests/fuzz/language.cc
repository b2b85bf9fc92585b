// Expressions, and the manifests and sources of templates.

#include "base/text.h"
#include "expr/parser.h"
#include "expr/substitution.h"
#include "tests/fuzz/target.h"
#include "tuner/manifest/problem.h"
#include "tuner/manifest/real_code.h"
#include "tuner/manifest/source/device_code.h"
#include "tuner/manifest/source/draft.h"
#include "tuner/search/space.h"

namespace warptune::fuzz {
namespace {

void FuzzExpression(std::string_view input) {
  const v1::Expr tree = ParseExpression(input);
  Scope some;
  some.Set("a", Value(int64_t{7}));
  some.Set("s", Value("word"));
  Scope all(&some);
  all.Set("b", Value(-2.5));
  all.Set("c", Value(Value::List{Value(INT64_MIN), Value(true)}));
  const Value value = Evaluate(tree, all);
  RequireOf([&] { return Value(value.ToProto()).Repr() == value.Repr(); },
            "a value survives its message");
  RequireOf([&] { return Evaluate(Substitute(tree, some), all).Repr() == value.Repr(); },
            "folding changes nothing");
}

void FuzzRealFunction(std::string_view input) {
  const OptionSpec option{
      .variables = {"a", "b", "c"}, .axes = {"M", "N"}, .any_names = input.size() % 2 == 0};
  const RealFunction function(input, option);
  const bool parses = Accepts([&] {
    const RealFunction again(function.canonical_text(), option);
    Require(again.canonical_text() == function.canonical_text(), "canonical text stays as it is");
    Require(DefineReal("f", again) == DefineReal("f", function),
            "canonical text gives the same code");
  });
  Require(parses, "canonical text parses");
}

// The folder is inside the program, so no path leads to the disk.
void FuzzManifest(std::string_view input) {
  const auto source = std::make_shared<const Template>(
      ReadManifest(SourceFolder::Builtin("transpose"), "template.toml", std::string(input)));
  v1::Query query;
  for (const std::string& name : source->shape) (*query.mutable_shape())[name] = 64;
  const Problem problem(source, query, {});
  for (const Kernel& kernel : source->kernels) {
    const KernelSpace space(kernel, problem.scope());
    space.Broken(space.DeclaredDefault());
  }
}

// Form feeds part the input into three files.
void FuzzIncludes(std::string_view input) {
  for (const std::string_view way_out : {"\"/", "</", ".."}) {
    std::string text(input);
    std::erase(text, '\r');
    if (text.find(way_out) != std::string::npos) return;
  }
  std::vector<std::string> files = Split(input, "\f");
  files.resize(3);
  Plant("main.cu", files[0]);
  Plant("a.h", files[1]);
  Plant("sub/b.h", files[2]);
  SourceFolder folder = SourceFolder::OnDisk(Scratch());
  const Snapshot snapshot = Snapshot::Take(folder, "main.cu", {"sub"}).value();
  if (files[0].starts_with("#include \"a.h\"\n")) {
    Require(snapshot.files.contains("a.h"), "an included file is in the snapshot");
  }
  const auto lines = [](const Snapshot& sources) {
    return std::ranges::count(sources.files.at("main.cu"), '\n');
  };
  const DeviceCode code(std::make_shared<const Snapshot>(snapshot), "");
  Require(lines(*code.Sources(true)) == lines(snapshot), "removing host code moves no line");
  Accepts([&] { ManifestDraft::Of(Scratch() / "main.cu", "", Scratch()); });
}

}  // namespace

std::vector<Target> LanguageTargets() {
  return {{"expression", FuzzExpression},
          {"real_function", FuzzRealFunction},
          {"manifest", FuzzManifest},
          {"includes", FuzzIncludes}};
}

}  // namespace warptune::fuzz
