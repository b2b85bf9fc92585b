#include <algorithm>
#include <bit>

#include "base/text.h"
#include "client/bind/binding.h"
#include "client/bind/overload.h"
#include "client/bind/shape_reader.h"
#include "client/bind/strides.h"
#include "client/convert.h"
#include "runtime/launch.h"

namespace warptune::client {
namespace {

class Binder {
 public:
  Binder(Binding& binding, const Overload& overload, Arguments arguments)
      : binding_(binding), overload_(overload), arguments_(arguments), scope_(binding.scope) {}

  void Run() {
    Problem& problem = binding_.inference.problem;
    for (const auto& [name, size] : problem.shape) {
      if (std::ranges::count(signature().shape(), name) == 0) {
        throw InvalidInput("unknown dimension '{}'; {}", name,
                           Suggest(name, {signature().shape().begin(), signature().shape().end()}));
      }
      scope_.Set(name, Value(size));
    }
    problem.alignment = kFullAlignment;
    for (int index = 0; index < signature().parameters_size(); ++index) ReadArgument(index);
    // Inputs come first: they name the axes that outputs copy, and get the strides that they have.
    std::ranges::stable_partition(operands_, [](const Operand& operand) {
      return operand.spec->kind() != v1::Argument::OUT;
    });

    extents_ = ReadShape(signature(), overload_, operands_, scope_);
    for (const std::string& name : signature().shape()) {
      problem.shape[name] = scope_.Find(name)->AsInteger();
    }
    ApplyDefaults();
    ReadStrides();
    for (const Operand& operand : operands_) CheckLayout(operand);
    DescribeOutputs();
  }

 private:
  const v1::Signature& signature() const { return *binding_.signature; }
  const v1::Argument& SpecOf(const Slot& slot) const { return overload_.arguments(slot.argument); }
  Argument Given(size_t index) const {
    return index < arguments_.size() ? arguments_[index] : Argument();
  }

  void ReadArgument(int index) {
    const v1::Signature::Parameter& parameter = signature().parameters(index);
    Slot& slot = binding_.slots.emplace_back(Slot{.argument = parameter.argument()});
    const v1::Argument& spec = SpecOf(slot);
    slot.name = &binding_.overload->arguments(slot.argument).name();
    slot.dtype = &GetDType(spec.dtype());
    if (spec.absent()) return;

    const Argument given = Given(index);
    if (spec.kind() != v1::Argument::SCALAR) {
      slot.role = spec.kind() == v1::Argument::IN ? Slot::kInput : Slot::kOutput;
      if (given.kind() == Argument::Kind::kTensor) ReadTensor(index, given.tensor());
      return;
    }
    slot.role = Slot::kScalar;
    slot.structural = parameter.structural();
    if (!slot.structural || given.kind() == Argument::Kind::kNone) return;
    ScalarWord(slot, given);
    const Value value =
        given.kind() == Argument::Kind::kReal ? Value(given.real()) : Value(given.integer());
    scope_.Set(parameter.dimension().empty() ? spec.name() : parameter.dimension(),
               slot.dtype->is_float() ? Value(value.AsFloat()) : Value(value.AsInteger()));
  }

  void ReadTensor(int index, const Tensor& given) {
    Slot& slot = binding_.slots[index];
    Tensor& tensor = slot.tensor = given;
    const Dims dense = DenseStrides(tensor.dims);
    if (tensor.strides.empty()) tensor.strides = dense;
    if (tensor.strides.size() != dense.size()) {
      throw InvalidInput("'{}' needs a stride for each axis, or none", *slot.name);
    }
    operands_.push_back({index, &SpecOf(slot), tensor});

    const uintptr_t address = reinterpret_cast<uintptr_t>(tensor.data) | kFullAlignment;
    const uint32_t alignment = 1U << std::countr_zero(address);
    if (alignment < static_cast<uint32_t>(slot.dtype->bytes)) {
      throw BadLayout(index, "'{}' is not aligned to the size of its elements", *slot.name);
    }
    uint32_t& least = binding_.inference.problem.alignment;
    least = std::min(least, alignment);
    slot.aligned = alignment == kFullAlignment;
    slot.dense = IsDense(tensor);
    for (size_t axis = 0; axis < dense.size() && !HasNoElements(tensor.dims); ++axis) {
      if (tensor.dims[axis] == 1 || tensor.strides[axis] >= 0) continue;
      throw BadLayout(index, "'{}' has a negative stride", *slot.name);
    }
  }

  int64_t SizeAt(const v1::Argument& spec, int axis) const {
    return Evaluate(spec.dims(axis), scope_).AsInteger();
  }

  // The stride scalar of this axis, if it has one that is still open.
  const std::string* OpenStride(const v1::Argument& spec, int axis) const {
    const std::string* name = axis < spec.strides_size() ? BareName(spec.strides(axis)) : nullptr;
    return name != nullptr && scope_.Find(*name) == nullptr ? name : nullptr;
  }

  // An output's axes are ordered in memory as those of an input with the same dims, if the
  // innermost stays so. Then undoing a transpose of that input costs no copy of the output.
  std::vector<int64_t> UsualStrides(const v1::Argument& spec) const {
    std::vector<int64_t> dims, model;
    for (int axis = 0; axis < spec.dims_size(); ++axis) dims.push_back(SizeAt(spec, axis));
    const auto bytes = [](const v1::Expr& expr) { return expr.SerializeAsString(); };
    const auto like = std::ranges::find_if(operands_, [&](const Operand& operand) {
      return std::ranges::equal(operand.spec->dims(), spec.dims(), {}, bytes, bytes);
    });
    bool open = spec.kind() == v1::Argument::OUT && like != operands_.end();
    for (int axis = 0; open && axis + 1 < spec.dims_size(); ++axis) {
      const Extent& extent = like->extents[axis];
      open = OpenStride(spec, axis) != nullptr && extent.size == dims[axis] &&
             (extent.size == 1 || extent.stride > 0);
      model.push_back(extent.size == 1 ? INT64_MAX : extent.stride);
    }
    return DenseStridesLike(dims, open ? model : std::vector<int64_t>());
  }

  void ReadStrides() {
    for (const Operand& operand : operands_) {
      for (int axis = 0; axis < operand.spec->dims_size(); ++axis) {
        const std::string* name = OpenStride(*operand.spec, axis);
        if (name == nullptr || HasNoElements(operand.tensor.dims)) continue;
        const Extent& extent = operand.extents[axis];
        if (extent.size > 1) scope_.Set(*name, Value(extent.stride));
        if (extent.size == 1 && SizeAt(*operand.spec, axis) > 1)
          scope_.Set(*name, Value(int64_t{0}));
      }
    }
    // Those of outputs that are yet to be made, and of axes of size 1, are as in a dense tensor.
    for (const v1::Argument& spec : overload_.arguments()) {
      if (spec.absent() || spec.strides().empty()) continue;
      const std::vector<int64_t> strides = UsualStrides(spec);
      for (int axis = 0; axis < spec.dims_size(); ++axis) {
        if (const std::string* name = OpenStride(spec, axis))
          scope_.Set(*name, Value(strides[axis]));
      }
    }
    // Those of absent tensors keep their examples.
    for (int index = 0; index < overload_.arguments_size(); ++index) {
      const v1::Argument& spec = overload_.arguments(index);
      if (std::ranges::count(binding_.slots, index, &Slot::argument) > 0) continue;
      const std::optional<Value> example = ValueOf(spec);
      if (example && scope_.Find(spec.name()) == nullptr) scope_.Set(spec.name(), *example);
    }
  }

  // Nothing if it has no value at this shape, as 1 / N has none where N is 0.
  std::optional<Value> ValueOf(const v1::Argument& scalar) const {
    try {
      if (scalar.has_value()) return Evaluate(scalar.value(), scope_);
    } catch (const warptune::Error&) {
      return std::nullopt;
    }
    return std::nullopt;
  }

  void ApplyDefaults() {
    for (int index = 0; index < signature().parameters_size(); ++index) {
      Slot& slot = binding_.slots[index];
      const std::optional<Value> value = ValueOf(SpecOf(slot));
      if (!value) continue;
      slot.default_word = ToWord(*slot.dtype, *value);
      const bool named = slot.structural && signature().parameters(index).dimension().empty();
      if (named && scope_.Find(*slot.name) == nullptr) scope_.Set(*slot.name, *value);
    }
  }

  void CheckLayout(const Operand& operand) {
    const std::string& name = operand.spec->name();
    const BufferLayout layout = BufferLayout::Of(*operand.spec, scope_);
    for (size_t axis = 0; axis < layout.dims.size(); ++axis) {
      const int64_t size = operand.extents[axis].size;
      if (size == layout.dims[axis] || (size == 1 && operand.CanBroadcast(axis))) continue;
      std::vector<std::string> sizes;
      for (const v1::Expr& expr : operand.spec->dims()) {
        const std::string* dimension = BareName(expr);
        sizes.push_back((dimension == nullptr ? "" : *dimension + "=") +
                        Evaluate(expr, scope_).Text());
      }
      throw InvalidInput("{}: '{}' is {}, and must be [{}] to go with the rest", signature().name(),
                         name, FormatDims(operand.tensor.dims), Join(sizes));
    }
    for (size_t axis = 0; axis < layout.dims.size() && layout.bytes > 0; ++axis) {
      const Extent& extent = operand.extents[axis];
      const int64_t stride = extent.size == 1 ? 0 : extent.stride;
      if (layout.dims[axis] == 1 || stride == layout.strides[axis]) continue;
      throw BadLayout(operand.parameter,
                      "{}: '{}' has the strides {}, and its kernels need {} where it has {}",
                      signature().name(), name, FormatDims(operand.tensor.strides),
                      layout.strides[axis], stride);
    }
    binding_.slots[operand.parameter].bytes = layout.bytes;
  }

  // With its axes unfolded again, as the inputs have them.
  void MakeOutput(Slot& slot, const BufferLayout& layout, std::vector<Axis>& sources) const {
    Tensor& tensor = slot.tensor;
    tensor = {nullptr, *ParseDType(slot.dtype->name), *binding_.inference.problem.device, {}};
    for (size_t axis = 0; axis < layout.dims.size(); ++axis) {
      const std::string* name = BareName(SpecOf(slot).dims(axis));
      std::vector<Extent::Factor> factors = {{layout.dims[axis], {}}};
      if (name != nullptr && extents_.contains(*name) &&
          extents_.at(*name).size == layout.dims[axis]) {
        factors = extents_.at(*name).factors;
      }
      Dims sizes;
      for (const auto& [size, source] : factors) {
        sizes.push_back(size);
        tensor.dims.push_back(size);
        sources.push_back(source);
      }
      for (const int64_t stride : DenseStrides(sizes, layout.strides[axis])) {
        tensor.strides.push_back(stride);
      }
    }
    if (layout.bytes == 0) tensor.strides = DenseStrides(tensor.dims);
    slot.dense = IsDense(tensor);
    slot.bytes = layout.bytes;
  }

  void DescribeOutputs() {
    Inference& inference = binding_.inference;
    inference.outputs.resize(binding_.slots.size());
    inference.sources.resize(binding_.slots.size());
    binding_.empty = true;
    for (int index = 0; index < signature().parameters_size(); ++index) {
      Slot& slot = binding_.slots[index];
      slot.tensor.data = nullptr;
      if (slot.role != Slot::kOutput) continue;
      const BufferLayout layout = BufferLayout::Of(SpecOf(slot), scope_);
      const bool given = Given(index).kind() == Argument::Kind::kTensor;
      if (!given) MakeOutput(slot, layout, inference.sources[index]);
      for (int axis = 0; given && axis < static_cast<int>(slot.tensor.dims.size()); ++axis) {
        inference.sources[index].push_back({index, axis});
      }
      if (layout.bytes > 0 && !ElementsAreDistinct(layout)) {
        // One that is yet to be made has its strides from an input.
        const auto culprit = std::ranges::find(binding_.slots, false, [&](const Slot& other) {
          return other.dense || other.role != Slot::kInput;
        });
        throw BadLayout(
            given || culprit == binding_.slots.end() ? index : culprit - binding_.slots.begin(),
            "elements of the output '{}' would share memory: its strides are {}", *slot.name,
            FormatDims(slot.tensor.strides));
      }
      inference.outputs[index] = slot.tensor;
      binding_.empty &= layout.bytes == 0;
    }
  }

  Binding& binding_;
  const Overload& overload_;
  Arguments arguments_;
  Scope& scope_;
  std::vector<Operand> operands_;
  std::map<std::string, Extent> extents_;
};

}  // namespace

Binding Bind(std::shared_ptr<const v1::Signature> signature, const v1::Signature& spelled,
             Problem problem, Arguments arguments) {
  const int overload = ChooseOverload(*signature, problem.dtype, arguments);
  Binding binding{.signature = std::move(signature)};
  binding.overload = &binding.signature->forms(overload);
  problem.dtype = binding.overload->dtype();
  binding.inference.problem = std::move(problem);
  if (&spelled == binding.signature.get()) {
    Binder(binding, *binding.overload, arguments).Run();
  } else {
    Binder(binding, Reordered(*binding.overload, spelled.forms().at(overload)), arguments).Run();
  }
  return binding;
}

}  // namespace warptune::client
