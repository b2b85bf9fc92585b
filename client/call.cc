#include "client/call.h"

#include <utility>

#include "client/constant.h"
#include "client/convert.h"

namespace warptune::client {
namespace {

bool SameLayout(const Slot& slot, const Tensor& tensor) {
  const Tensor& prepared = slot.tensor;
  const size_t rank = prepared.dims.size();
  const bool dense = tensor.strides.empty();
  if (tensor.dims.size() != rank || (dense ? !slot.dense : tensor.strides.size() != rank)) {
    return false;
  }
  for (size_t axis = 0; axis < rank; ++axis) {
    if (tensor.dims[axis] != prepared.dims[axis]) return false;
    const bool matters = !dense && prepared.dims[axis] > 1 && slot.bytes > 0;
    if (matters && tensor.strides[axis] != prepared.strides[axis]) return false;
  }
  return tensor.dtype == prepared.dtype && tensor.device == prepared.device;
}

[[noreturn]] void RefuseTensor(const Slot& slot, int parameter, const Argument& argument) {
  if (argument.kind() != Argument::Kind::kTensor) throw InvalidInput("'{}' is missing", *slot.name);
  const auto describe = [](const Tensor& tensor) {
    return fmt::format("{}{} on {}", Name(tensor.dtype), FormatDims(tensor.dims),
                       DeviceName(tensor.device));
  };
  const Tensor& tensor = argument.tensor();
  if (describe(tensor) != describe(slot.tensor)) {
    throw InvalidInput("'{}' is {}, but the call was prepared for {}", *slot.name, describe(tensor),
                       describe(slot.tensor));
  }
  throw BadLayout(parameter, "'{}' has other strides than the {} that the call was prepared for",
                  *slot.name, FormatDims(slot.tensor.strides));
}

uint64_t AddressOf(const Slot& slot, int parameter, const Argument& argument, uintptr_t alignment) {
  if (argument.kind() != Argument::Kind::kTensor || !SameLayout(slot, argument.tensor())) {
    RefuseTensor(slot, parameter, argument);
  }
  const auto address = reinterpret_cast<uintptr_t>(argument.tensor().data);
  if (address == 0 && slot.bytes > 0) throw InvalidInput("'{}' has no memory", *slot.name);
  alignment = std::max<uintptr_t>(alignment, slot.dtype->bytes);
  if ((address & (alignment - 1)) != 0) {
    throw BadLayout(parameter, "'{}' is not aligned to {} bytes", *slot.name, alignment);
  }
  return address;
}

uint64_t ScalarOf(const Slot& slot, const Argument& argument, uint64_t prepared) {
  const bool given = argument.kind() != Argument::Kind::kNone;
  if (!given && !slot.default_word) throw InvalidInput("'{}' is missing", *slot.name);
  const uint64_t word = given ? ScalarWord(slot, argument) : *slot.default_word;
  if (slot.structural && word != prepared) {
    throw InvalidInput("sizes depend on '{}', so it must be what the call was prepared for",
                       *slot.name);
  }
  return word;
}

// No kernel is verified on such tensors, and most declare their pointers __restrict__.
void CheckOverlaps(std::span<const Slot> slots, std::span<const uint64_t> words) {
  for (const Slot& output : slots) {
    if (output.role != Slot::kOutput || output.bytes == 0) continue;
    const uint64_t start = words[output.argument], end = start + output.bytes;
    for (const Slot& other : slots) {
      if (other.bytes == 0 || &other == &output) continue;
      if (words[other.argument] < end && start < words[other.argument] + other.bytes) {
        throw InvalidInput("the output '{}' overlaps '{}'", *output.name, *other.name);
      }
    }
  }
}

void CheckWorkspace(std::span<std::byte> workspace, size_t bytes) {
  if (bytes == 0) return;
  if (workspace.size() < bytes || workspace.data() == nullptr ||
      reinterpret_cast<uintptr_t>(workspace.data()) % kWorkspaceAlignment != 0) {
    throw InvalidInput("this call needs a workspace of {} bytes, aligned to {}", bytes,
                       kWorkspaceAlignment);
  }
}

// What a graph should keep instead of a provisional call. Null if that has to do.
CallPointer BestToCapture(const Call::State& call, const LaunchOptions& options) {
  if (!call.request->device_context.IsCapturing(options.stream)) return nullptr;
  try {
    CallPointer best = call.request->await_best(call.request);
    if (best && std::cmp_less_equal(best->plan->workspace_bytes(), options.workspace.size())) {
      return best;
    }
  } catch (const warptune::Error& error) {
    if (error.code() == warptune::Error::Code::kCancelled) throw;
  }
  return nullptr;
}

}  // namespace

CallPointer MakeCall(std::shared_ptr<const Request> request, v1::LookupResponse answer,
                     const std::function<std::string()>& fetch) {
  if (ToChoice(answer).evidence == Evidence::kNone) {
    throw Failed("the daemon gives no evidence for its kernels: it is too old for this client");
  }
  request->binding.CheckPlan(answer.plan());
  DeviceContext& device_context = request->device_context;
  const auto call = std::make_shared<Call::State>(std::move(request));
  call->program = device_context.Load(answer.plan(), fetch);
  call->plan.emplace(device_context.Bind(*call->program, call->request->binding.scope));
  call->choice = ToChoice(answer);
  answer.clear_plan();
  call->answer = std::move(answer);
  return call;
}

const Inference& Call::inference() const { return state_->request->binding.inference; }

const Choice& Call::choice() const { return state_->choice; }

size_t Call::workspace_bytes() const {
  const size_t own = state_->plan ? state_->plan->workspace_bytes() : 0;
  if (!state_->provisional()) return own;
  return std::max<size_t>(own, state_->answer.preferred().workspace_bytes());  // for a capture
}

size_t Call::scratch_bytes() const {
  if (!state_->plan || state_->provisional()) return workspace_bytes();
  return state_->plan->scratch_bytes();
}

bool Call::provisional() const { return state_->provisional(); }

void Call::Launch(Arguments arguments, const LaunchOptions& options) const {
  Public([&] {
    const CallPointer best = state_->provisional() ? BestToCapture(*state_, options) : nullptr;
    const State& call = best ? *best : *state_;
    const std::span<const Slot> slots = call.request->binding.slots;
    if (arguments.size() > slots.size()) {
      throw InvalidInput("the call takes {} arguments, not {}", slots.size(), arguments.size());
    }
    std::array<uint64_t, BoundPlan::kMaxArguments> words;
    const std::span<const uint64_t> prepared =
        call.plan ? call.plan->words() : std::span<uint64_t>();
    std::ranges::copy(prepared, words.begin());
    const uintptr_t alignment = call.plan ? call.program->plan.alignment() : 1;

    for (size_t index = 0; index < slots.size(); ++index) {
      const Slot& slot = slots[index];
      const Argument argument = index < arguments.size() ? arguments[index] : Argument();
      if (slot.role == Slot::kAbsent) {
        if (argument.kind() == Argument::Kind::kNone) continue;
        throw InvalidInput("the call was prepared without '{}'", *slot.name);
      }
      if (slot.role != Slot::kScalar) {
        const uint64_t address = AddressOf(slot, index, argument, alignment);
        if (call.plan) words[slot.argument] = address;
      } else if (call.plan) {
        words[slot.argument] = ScalarOf(slot, argument, prepared[slot.argument]);
      }
    }
    if (!call.plan) return;
    CheckOverlaps(slots, words);

    DeviceContext& device_context = call.request->device_context;
    const DeviceContext::Entered entered(device_context);
    const WorkQueue queue{options.stream, options.parallel};
    if (call.plan->prepares()) {
      if (const auto kept = KeptPreparation(call, arguments, words, queue)) {
        CheckWorkspace(options.workspace, call.plan->scratch_bytes());
        return call.plan->Enqueue(words, options.workspace.data(), kept.get(), queue);
      }
    }
    CheckWorkspace(options.workspace, call.plan->workspace_bytes());
    if (!call.plan->has_constants())
      return call.plan->Enqueue(words, options.workspace.data(), queue);
    device_context.EnqueueWithConstants(*call.plan, *call.program, call.request->binding.scope,
                                        words, options.workspace.data(), queue);
  });
}

}  // namespace warptune::client
