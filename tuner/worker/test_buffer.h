#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/random.h"
#include "runtime/layout.h"
#include "tuner/worker/comparer.h"
#include "warptune/internal/worker.pb.h"

namespace warptune {

// The guard zone on each side of a buffer. An emulator checks every access itself, and can name
// the line only if the allocation ends where the buffer does.
inline size_t GuardBytes(const v1::Device& device) { return device.emulated() ? 0 : 64 << 10; }

// One argument's private device memory, with what it should hold before and after a run on each
// input set. Every way in which it can be wrong is thrown as a KernelError.
class TestBuffer {
 public:
  TestBuffer(Device& device, const v1::Argument& argument, const Scope& scope,
             internal::BufferRule rule, uint32_t alignment, int input_sets);

  const std::string& name() const { return name_; }
  std::byte* data() const { return memory_.get() + offset_; }
  const BufferLayout& layout() const { return layout_; }
  const internal::BufferRule& rule() const { return rule_; }
  bool is_input() const { return kind_ != v1::Argument::OUT; }
  bool is_output() const { return kind_ != v1::Argument::IN; }

  // Whether the wide set fills it with any integers of some number of bits.
  bool HasWideBits() const { return rule_.wide_input().kind() == internal::Generator::BITS; }

  // Makes one more input set, or makes it anew: from the rule's wide input, with at most `bits`
  // bits, or else from its first generator.
  void MakeWideSet(int set, int bits);

  // Puts other numbers around an input, so that a kernel that reads them gives another answer.
  void RedrawGuards(int set);

  // Gives it the set's inputs, or poison if it is only an output.
  void Reset(int set);

  // Prepares for a timed run: the first set's inputs, with any earlier run undone.
  void Rewind();

  // After the reference has run on the set. Sets are learnt in order, and the last may be again.
  void LearnAnswer(int set);

  // What the reference wrote on each set. Empty for an input.
  struct Answer {
    Summary summary;
    Tolerance tolerance;
    bool changed;  // whether any element is not what it was before the run
  };
  const std::vector<Answer>& answers() const { return answers_; }

  // Whether every element starts as 0, on every set.
  bool StartsAsZeros() const;

  // Once all are learnt, keeps copies of the inputs and answers on the GPU. Then a run that is
  // right moves nothing to or from the host, which still judges any that the comparer doubts.
  void Mirror(const Comparer& comparer);
  size_t mirror_bytes() const { return (initial_.size() + final_.size()) * total_bytes_; }

  // Whether a stray write had reached those copies.
  bool RepairMirrors();

  // After a candidate has run on the set.
  void CheckBounds(int set);
  void CheckAnswer(int set) const;

  // After that. An unchecked buffer that no candidate writes is not restored between timed runs.
  void NoteWrites(int set);

 private:
  // A copy of the whole allocation. The host's is sealed against the stray writes of CPU kernels.
  struct Image {
    Allocation host, mirror;
  };

  Image MakeInitial(int set, const internal::Generator& generator) const;
  void DrawGuards(Random& random, std::byte* image) const;
  Image Seal(Allocation pages) const;
  Summary SummarizeAnswer(int set) const;
  bool AgreesWithMirror(int set) const;

  bool is_dense() const { return extents_.size() == 1; }
  bool IsPoison(const std::byte* element) const;
  std::string ElementName(int64_t position) const;

  Device& device_;
  std::string name_;
  v1::Argument::Kind kind_;
  BufferLayout layout_;
  internal::BufferRule rule_;
  size_t offset_, total_bytes_;
  std::vector<std::pair<int64_t, int64_t>> extents_;  // the runs of elements, in bytes
  Allocation memory_, pristine_;
  std::vector<Image> initial_, final_;
  std::vector<Answer> answers_;
  Allocation seen_;  // the last download
  const Comparer* comparer_ = nullptr;
  bool vouched_for_ = false;       // whether the comparer passed the last run
  std::optional<bool> only_read_;  // by every candidate so far, once there has been one
  int loaded_set_ = -1;
  bool intact_ = false;  // whether the device is known to hold that set's initial image
};

}  // namespace warptune
