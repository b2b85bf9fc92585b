#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/device.h"
#include "runtime/layout.h"

namespace warptune {

// The first guard that does not hold; null if the plan accepts this shape.
const v1::Guard* FailedGuard(const v1::LaunchPlan& plan, const Scope& scope);

// A scalar as a kernel's argument. Throws InvalidInput if it does not fit.
inline uint64_t ToWord(const DType& dtype, const Value& value) {
  uint64_t word = 0;
  dtype.Store(value, reinterpret_cast<std::byte*>(&word));
  return word;
}

// A plan bound to one shape, for any buffers. The tuner and its clients both launch through this,
// so what was measured is what is served. It never changes, so threads may share it. The executor
// and the module must outlive it.
class BoundPlan {
 public:
  static constexpr uint32_t kMaxArguments = 512;  // 4 KiB, which every GPU takes
  static constexpr uint32_t kMaxTensorMaps = 32;
  static constexpr uint32_t kMaxStructBytes = 4096;  // of all a plan's structs together

  // Throws InvalidInput if a guard fails, and a KernelError if the device cannot take the launch.
  BoundPlan(Executor& executor, Module& module, const v1::LaunchPlan& plan, const Scope& scope,
            int64_t workspace_gap_bytes = 0);

  // The workspace is scratch memory, followed by what the preparing steps write.
  int64_t workspace_bytes() const { return workspace_bytes_; }
  int64_t scratch_bytes() const { return scratch_bytes_; }

  bool prepares() const { return !preparing_steps_.empty(); }

  // Plans with the same key prepare the same contents, from the same words for these arguments.
  const std::string& preparation_key() const { return preparation_key_; }
  std::span<const uint32_t> preparation_inputs() const { return preparation_inputs_; }

  // One for each of the plan's arguments. Those of the scalars that the scope decides are set.
  std::span<const uint64_t> words() const { return words_; }

  // If so, Enqueue writes the module's variables, and no other launch of that module may run
  // meanwhile.
  bool has_constants() const { return !constants_.empty(); }

  // These take a copy of words() in which the caller has set its buffers' addresses and its other
  // scalars, and check none of them. They neither allocate nor synchronise. What Prepare writes
  // serves any number of launches.
  void Prepare(std::span<uint64_t> words, std::byte* prepared, const WorkQueue& queue) const;
  void Enqueue(std::span<uint64_t> words, std::byte* scratch, std::byte* prepared,
               const WorkQueue& queue) const;

  // Both, in one workspace.
  void Enqueue(std::span<uint64_t> words, std::byte* workspace, const WorkQueue& queue) const {
    if (prepares()) Prepare(words, workspace + scratch_bytes_, queue);
    Enqueue(words, workspace, workspace + scratch_bytes_, queue);
  }

 private:
  struct Workspace {
    int argument;
    int64_t offset, zeroed_bytes;
  };
  struct View {
    int argument, buffer;
    uint64_t offset_bytes;
  };
  struct ZeroedOutput {
    int argument;
    BufferRuns runs;
  };
  struct StructMember {
    uint32_t argument, offset, bytes;  // the offset is from the start of the first struct
  };
  struct Map {
    int buffer = -1;  // none if the map is absent
    TensorMapLayout layout = {};
  };
  struct ConstantBuffer {
    int argument;
    std::span<std::byte> variable;
  };
  struct BoundStep {
    void* function;
    Geometry geometry;
    std::vector<uint32_t> slots;  // a word's index, or one of the below plus a place
  };
  static constexpr uint32_t kFirstMapSlot = kMaxArguments;
  static constexpr uint32_t kFirstStructSlot = kFirstMapSlot + kMaxTensorMaps;

  // Returns its slot.
  uint32_t AddStruct(const v1::LaunchPlan& plan, const v1::Argument& argument);
  void DescribePreparation(const v1::LaunchPlan& plan, const Scope& scope);
  void PlacePrepared(std::span<uint64_t> words, std::byte* prepared) const;

  Executor& executor_;
  std::vector<uint64_t> words_;
  int64_t workspace_bytes_ = 0, scratch_bytes_ = 0;
  std::vector<Workspace> workspaces_, prepared_;
  std::vector<View> views_;
  std::vector<ZeroedOutput> zeroed_outputs_;
  std::vector<StructMember> struct_members_;
  uint32_t struct_bytes_ = 0;
  std::vector<Map> maps_;
  std::vector<ConstantBuffer> constants_;
  std::vector<BoundStep> preparing_steps_, steps_;
  std::string preparation_key_;
  std::vector<uint32_t> preparation_inputs_;
};

// What a caller supplies for a launch.
struct Bindings {
  Scope scope;                                // the shape, and the scalars without a `value`
  std::map<std::string, std::byte*> buffers;  // device addresses, by argument name
  std::byte* workspace = nullptr;             // WorkspaceLayout::bytes, 256-byte aligned
  int64_t workspace_gap_bytes = 0;
};

// A plan bound to one set of buffers too, on a device's own stream. The device, the module and the
// memory must outlive it.
class Launch {
 public:
  // Throws InvalidInput if a guard fails, or a buffer is missing or misaligned; and a KernelError
  // if the device cannot take the launch.
  Launch(Device& device, Module& module, const v1::LaunchPlan& plan, const Bindings& bindings);

  // If the plan prepares, Prepare must come first, and again whenever its inputs have changed.
  bool prepares() const { return plan_.prepares(); }
  void Prepare() { plan_.Prepare(words_, prepared(), queue_); }
  void Enqueue() { plan_.Enqueue(words_, workspace_, prepared(), queue_); }

 private:
  std::byte* prepared() const { return workspace_ + plan_.scratch_bytes(); }

  BoundPlan plan_;
  std::vector<uint64_t> words_;
  std::byte* workspace_;
  WorkQueue queue_;
};

}  // namespace warptune
