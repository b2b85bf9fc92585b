#include "tuner/build/planner.h"

#include <algorithm>

#include "base/digest.h"
#include "runtime/backend.h"
#include "runtime/layout.h"
#include "tuner/build/preamble.h"
#include "tuner/build/struct_layout.h"
#include "tuner/manifest/source/device_code.h"

namespace warptune {
namespace {

// Goes up when the flags that the compilers always get change.
constexpr const char* kBuildVersion = "1";

bool MakesAllDeviceCode(const std::string& flag) {
  return flag == "-default-device" || flag == "--device-as-default-execution-space";
}

Recipe MakeRecipe(const v1::Device& device, Recipe recipe) {
  recipe.backend = device.backend();
  recipe.arch = device.arch();
  recipe.native = BackendOf(device).is_host && !device.id().empty();  // and no mere level of CPU
  KeyBuilder key;
  if (recipe.native) key.Add("cpu", device.name()).AddEach("feature", device.features());
  recipe.key = key.Add("version", kBuildVersion)
                   .Add("arch", recipe.arch)
                   .Add("toolchain", device.toolchain())
                   .AddEach("flag", recipe.flags)
                   .Add("before", recipe.before)
                   .Add("sources", recipe.sources->digest)
                   .Add("after", recipe.after)
                   .Finish();
  return recipe;
}

class Planner {
 public:
  Planner(const Problem& problem, const KernelSpace& space, const std::vector<uint32_t>& digits)
      : problem_(problem), space_(space), all_(space.Bind(digits)), known_(&problem.build_scope()) {
    for (const auto& [name, value] : all_.entries()) known_.Set(name, value);
  }

  Planned Run(const Kernel& kernel) && {
    plan_.set_alignment(problem_.spec().alignment());
    for (const std::string& name : kernel.specialize) {
      known_.Set(name, Fix({NameExpr(name), name, kernel.where}));
    }
    for (const auto* conditions :
         {&problem_.source().requirements, &kernel.requirements, &kernel.constraints}) {
      for (const Formula& condition : *conditions) {
        AddGuard(Substitute(condition.tree, known_), condition.text);
      }
    }
    for (const Derived& derived : kernel.derived) derived.formula.Evaluate(all_);
    for (const ArgumentSpec& argument : kernel.arguments) AddArgument(argument);
    const bool keeps = KeepsPreparation(kernel);
    for (const StepSpec& step : kernel.steps) AddStep(step, keeps && step.prepares);

    const std::string& backend = problem_.device().backend();
    Recipe recipe{.before = Preamble(problem_, kernel, space_, plan_, known_),
                  .after = Postamble(GetBackend(backend), kernel, space_, plan_, known_)};
    if (kernel.flags.contains(backend)) recipe.flags = kernel.flags.at(backend);
    const bool needs_qualifiers =
        !GetBackend(backend).is_host && std::ranges::none_of(recipe.flags, MakesAllDeviceCode);
    recipe.sources = SourcesToCompile(kernel, space_, known_, needs_qualifiers);
    recipe = MakeRecipe(problem_.device(), std::move(recipe));
    plan_.set_build_key(recipe.key);
    if (keeps) MarkPrepared(kernel);
    return {std::move(plan_), std::move(recipe)};
  }

 private:
  using Exprs = google::protobuf::RepeatedPtrField<v1::Expr>;

  // If not, the preparing steps are ordinary ones, which run and are timed with every launch.
  bool KeepsPreparation(const Kernel& kernel) const {
    if (std::ranges::any_of(kernel.arguments, &ArgumentSpec::constant)) return false;
    bool reads_input = false;
    for (const StepSpec& step : kernel.steps) {
      if (!step.prepares) continue;
      for (const uint32_t index : step.arguments) {
        const v1::Argument& argument = plan_.arguments(static_cast<int>(index));
        if (!IsCallerBuffer(argument)) continue;
        if (!argument.unchanging()) return false;
        reads_input = true;
      }
    }
    return reads_input;
  }

  void MarkPrepared(const Kernel& kernel) {
    for (int index = 0; index < plan_.arguments_size(); ++index) {
      plan_.mutable_arguments(index)->set_prepared(kernel.arguments[index].prepared);
    }
    KeyBuilder key;
    key.Add("kernel", kernel.key).Add("dtype", problem_.spec().dtype());
    if (kernel.prepared_by) {
      for (const std::string& name : *kernel.prepared_by) key.Add(name, all_.Find(name)->Repr());
    } else {
      key.Add("build", plan_.build_key());
    }
    plan_.set_preparation_key(key.Finish());
  }

  void AddGuard(v1::Expr condition, const std::string& text) {
    if (condition.op() == v1::Expr::CONSTANT) return;
    v1::Guard& guard = *plan_.add_guards();
    *guard.mutable_condition() = std::move(condition);
    guard.set_text(text);
  }

  // The value of a formula that a plan cannot leave open. If it varies with the shape, a guard
  // confines the plan to the shapes where it is the same.
  Value Fix(const Formula& formula) {
    Value value = formula.Evaluate(all_);
    v1::Expr same;
    same.set_op(v1::Expr::EQUAL);
    *same.add_operands() = formula.tree;
    *same.add_operands() = Constant(value);
    AddGuard(Substitute(same, known_), fmt::format("({}) == {}", formula.text, value.Repr()));
    return value;
  }

  v1::Expr LowerSize(const Formula& size, bool used = true) const {
    if (used && size.EvaluateInteger(all_) < 0) {
      throw size.where.Complain(fmt::format("\"{}\" is negative", size.text));
    }
    return Substitute(size.tree, known_);
  }

  void LowerSizes(const std::vector<Formula>& sizes, Exprs* lowered, bool used = true) const {
    for (const Formula& size : sizes) lowered->Add(LowerSize(size, used));
  }

  const DType& ElementType(const ArgumentSpec& spec) {
    if (!spec.dtype) return GetDType(problem_.spec().dtype());
    const std::string name = Fix(*spec.dtype).Text();
    return *spec.dtype->where.Blame([&] { return &GetDType(name); });
  }

  void AddArgument(const ArgumentSpec& spec) {
    const DType& dtype = ElementType(spec);
    v1::Argument& argument = *plan_.add_arguments();
    argument.set_name(spec.name);
    argument.set_kind(spec.kind);
    argument.set_dtype(std::string(dtype.name));
    argument.set_absent(spec.when && !Fix(*spec.when).IsTrue());
    if (spec.kind == v1::Argument::STRUCT) {
      structs_.LayOut(spec, plan_, [&](const Formula& formula) {
        Fix(formula);
        return formula.EvaluateInteger(all_);
      });
      return;
    }
    if (argument.absent()) return;

    if (spec.kind == v1::Argument::SCALAR) {
      const Formula& formula = spec.value ? *spec.value : *spec.example;
      const Value value = formula.Evaluate(all_);
      std::byte slot[8];
      formula.where.Blame([&] { dtype.Store(value, slot); });
      if (spec.value) *argument.mutable_value() = Substitute(formula.tree, known_);
    } else if (spec.kind == v1::Argument::TENSOR_MAP) {
      v1::TensorMapRecipe& map = *argument.mutable_tensor_map();
      map.set_buffer(spec.mapped_buffer);
      LowerSizes(spec.box, map.mutable_box());
      if (spec.swizzle) map.set_swizzle_bytes(Swizzle(*spec.swizzle));
    } else {
      LowerSizes(spec.dims, argument.mutable_dims());
      LowerSizes(spec.strides, argument.mutable_strides());
      argument.set_zeroed(spec.zeroed);
      argument.set_constant(spec.constant);
      argument.set_unchanging(spec.unchanging && Fix(*spec.unchanging).IsTrue());
      spec.where.Blame([&] { BufferLayout::Of(argument, all_); });
    }
  }

  uint32_t Swizzle(const Formula& formula) {
    Fix(formula);
    const int64_t bytes = formula.EvaluateInteger(all_);
    if (bytes != 0 && bytes != 32 && bytes != 64 && bytes != 128) {
      throw formula.where.Complain(fmt::format("expected 0, 32, 64 or 128, got {}", bytes));
    }
    return bytes;
  }

  void AddStep(const StepSpec& spec, bool prepares) {
    const bool runs = !spec.when || spec.when->Holds(all_);
    v1::Step step;
    if (spec.when) {
      *step.mutable_when() = Substitute(spec.when->tree, known_);
      if (step.when().op() == v1::Expr::CONSTANT && !runs) return;
    }
    step.set_entry(spec.entry);
    LowerSizes(spec.grid, step.mutable_grid(), runs);
    LowerSizes(spec.block, step.mutable_block(), runs);
    LowerSizes(spec.cluster, step.mutable_cluster(), runs);
    if (spec.shared_bytes) *step.mutable_shared_bytes() = LowerSize(*spec.shared_bytes, runs);
    step.mutable_arguments()->Add(spec.arguments.begin(), spec.arguments.end());
    step.set_overlaps(spec.overlaps);
    step.set_persistent(spec.persistent);
    step.set_prepares(prepares);
    *plan_.add_steps() = std::move(step);
  }

  const Problem& problem_;
  const KernelSpace& space_;
  Scope all_;    // every name, at this problem
  Scope known_;  // those that are the same for every launch of the plan
  v1::LaunchPlan plan_;
  StructLayouts structs_;
};

Recipe HeaderRecipe(const v1::Device& device, const std::string& header) {
  return MakeRecipe(
      device, {.before = fmt::format("#include <{}>\n", header),
               .sources = std::make_shared<const Snapshot>(Snapshot::OfBuiltinHeader(header))});
}

}  // namespace

Planned PlanPoint(const Space& space, const Point& point) {
  if (space.problem().source().function) return {};
  return Planner(space.problem(), space.kernels()[point.kernel], point.digits)
      .Run(space.kernel(point.kernel));
}

Planned PlanReference(const Problem& problem) {
  if (problem.source().function) return {};
  if (problem.source().standard != Standard::kReference) {
    const Space space(problem);
    const std::optional<Point> point = space.Default();
    if (!point) throw problem.source().reference.where.Complain("there is none for this problem");
    return PlanPoint(space, *point);
  }
  const Kernel& reference = problem.source().reference;
  return Planner(problem, KernelSpace(reference, problem.scope()), {}).Run(reference);
}

Recipe HoldRecipe(const v1::Device& device) { return HeaderRecipe(device, "warptune/hold.cuh"); }

Recipe CompareRecipe(const v1::Device& device) {
  return HeaderRecipe(device, "warptune/compare.cuh");
}

}  // namespace warptune
