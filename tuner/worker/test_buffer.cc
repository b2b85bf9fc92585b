#include "tuner/worker/test_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/digest.h"
#include "base/text.h"
#include "runtime/backend.h"
#include "runtime/cpu/device.h"
#include "tuner/worker/file_part.h"
#include "tuner/worker/inputs.h"
#include "tuner/worker/parts.h"

namespace warptune {
namespace {

// All ones is a NaN in every float format, and not the one that arithmetic makes.
std::byte PoisonByte(const DType& dtype) { return std::byte(dtype.is_float() ? 0xff : 0xa5); }

uint64_t SeedOf(const std::string& name) {
  return std::stoull(Digest(name).substr(0, 16), nullptr, 16);
}

// A guard zone cannot show a stray read. So on a CPU an input has none beyond its last page, and
// the next page is not mapped.
size_t EndOfGuard(const v1::Device& device, v1::Argument::Kind kind, size_t end_of_buffer) {
  if (!BackendOf(device).is_host || kind != v1::Argument::IN) {
    return end_of_buffer + GuardBytes(device);
  }
  const size_t page = getpagesize();
  return (end_of_buffer + page - 1) / page * page;
}

// Integers are given in full, since two may differ only in their last digit.
std::string Spell(const DType& dtype, const std::byte* element) {
  if (dtype.is_float()) return fmt::format("{:.7g}", dtype.Load(element));
  if (dtype.bytes < 8) return fmt::format("{:.0f}", dtype.Load(element));
  uint64_t bits = 0;
  std::memcpy(&bits, element, sizeof bits);
  return dtype.type_class == DType::Class::kSigned ? std::to_string(static_cast<int64_t>(bits))
                                                   : std::to_string(bits);
}

bool SameBits(const std::byte* a, const std::byte* b, int bytes) {
  if (bytes == 2) return std::memcmp(a, b, 2) == 0;  // With a constant size, it is one comparison.
  return bytes == 4 ? std::memcmp(a, b, 4) == 0 : std::memcmp(a, b, bytes) == 0;
}

// The byte ranges that hold elements, in order of address.
std::vector<std::pair<int64_t, int64_t>> ExtentsOf(BufferLayout layout) {
  if (layout.bytes == 0) return {};
  const BufferRuns runs = BufferRuns::Of(std::move(layout));
  std::vector<std::pair<int64_t, int64_t>> extents = {{0, 0}};
  runs.starts.ForEachElement([&](int64_t offset) {
    if (offset != extents.back().second) extents.emplace_back(offset, offset);
    extents.back().second += runs.bytes;
  });
  std::ranges::sort(extents);
  return extents;
}

// Counts elements of one kind, and remembers the first.
struct Tally {
  int64_t count = 0, position = 0, offset = 0;

  void Add(int64_t at_position, int64_t at_offset) {
    if (count++ > 0) return;
    position = at_position;
    offset = at_offset;
  }
};

}  // namespace

TestBuffer::TestBuffer(Device& device, const v1::Argument& argument, const Scope& scope,
                       internal::BufferRule rule, uint32_t alignment, int input_sets)
    : device_(device),
      name_(argument.name()),
      kind_(argument.kind()),
      layout_(BufferLayout::Of(argument, scope)),
      rule_(std::move(rule)),
      // A buffer of a lower alignment class really is no better aligned.
      offset_(GuardBytes(device.info()) +
              (alignment < 16 ? std::max<size_t>(alignment, layout_.dtype->bytes) : 0)),
      total_bytes_(EndOfGuard(device.info(), kind_, offset_ + layout_.bytes)),
      extents_(ExtentsOf(layout_)),
      memory_(device.Allocate(total_bytes_)),
      seen_(MapPages(total_bytes_)) {
  for (int set = 0; set < input_sets; ++set) {
    initial_.push_back(MakeInitial(set, rule_.inputs(set % rule_.inputs_size())));
  }
  if (kind_ == v1::Argument::INOUT) {
    pristine_ = device_.Allocate(layout_.bytes);
    device_.Upload(pristine_.get(),
                   {initial_[0].host.get() + offset_, static_cast<size_t>(layout_.bytes)});
  }
}

TestBuffer::Image TestBuffer::MakeInitial(int set, const internal::Generator& generator) const {
  Random random(SeedOf(name_) + set);
  Allocation pages = MapPages(total_bytes_);
  DrawGuards(random, pages.get());
  std::byte* const elements = pages.get() + offset_;
  if (kind_ == v1::Argument::OUT) {
    for (const auto& [from, to] : extents_)
      std::fill(elements + from, elements + to, PoisonByte(*layout_.dtype));
  } else {
    GenerateInput(generator, layout_, random, elements);
  }
  return Seal(std::move(pages));
}

void TestBuffer::DrawGuards(Random& random, std::byte* image) const {
  const std::span<std::byte> all(image, total_bytes_);
  // What the elements will cover anyway is left for the threads that write them to fault in.
  GenerateGuard(*layout_.dtype, random, is_dense() ? all.first(offset_) : all);
  if (is_dense()) GenerateGuard(*layout_.dtype, random, all.subspan(offset_ + layout_.bytes));
}

void TestBuffer::MakeWideSet(int set, int bits) {
  if (std::cmp_greater(initial_.size(), set) && !rule_.has_wide_input()) return;
  internal::Generator generator = rule_.has_wide_input() ? rule_.wide_input() : rule_.inputs(0);
  if (HasWideBits()) generator.set_count(std::min(bits, 8 * layout_.dtype->bytes));
  initial_.resize(set);
  initial_.push_back(MakeInitial(set, generator));
  intact_ = false;
}

void TestBuffer::RedrawGuards(int set) {
  if (is_output()) return;
  Random random(~SeedOf(name_));
  Allocation pages = MapPages(total_bytes_);
  DrawGuards(random, pages.get());
  for (const auto& [from, to] : extents_) {
    std::copy_n(&initial_[set].host[offset_ + from], to - from, &pages[offset_ + from]);
  }
  initial_[set] = Seal(std::move(pages));
  intact_ = false;
}

bool TestBuffer::StartsAsZeros() const {
  bool zeros = true;
  for (const Image& image : initial_) {
    layout_.ForEachElement([&](int64_t offset) {
      zeros = zeros && layout_.dtype->Load(&image.host[offset_ + offset]) == 0;
    });
  }
  return zeros;
}

TestBuffer::Image TestBuffer::Seal(Allocation pages) const {
  mprotect(pages.get(), total_bytes_, PROT_READ);
  return {.host = std::move(pages)};
}

void TestBuffer::Mirror(const Comparer& comparer) {
  comparer_ = &comparer;
  for (auto* images : {&initial_, &final_}) {
    for (Image& image : *images) {
      image.mirror = device_.Allocate(total_bytes_);
      device_.Upload(image.mirror.get(), {image.host.get(), total_bytes_});
    }
  }
}

bool TestBuffer::RepairMirrors() {
  bool damaged = false;
  for (const auto* images : {&initial_, &final_}) {
    for (const auto& [host, mirror] : *images) {
      if (!mirror) continue;
      device_.Download({seen_.get(), total_bytes_}, mirror.get());
      if (std::memcmp(seen_.get(), host.get(), total_bytes_) == 0) continue;
      device_.Upload(mirror.get(), {host.get(), total_bytes_});
      damaged = true;
      intact_ = false;
    }
  }
  return damaged;
}

bool TestBuffer::AgreesWithMirror(int set) const {
  Leeway leeway;
  if (is_output() && is_dense()) {
    leeway = {offset_, offset_ + layout_.bytes, answers_[set].tolerance};
  }
  const Image& wanted = is_output() ? final_[set] : initial_[set];
  return comparer_->Agree(*layout_.dtype, memory_.get(), wanted.mirror.get(), total_bytes_, leeway);
}

void TestBuffer::Reset(int set) {
  if (loaded_set_ != set || !intact_) {
    const auto& [host, mirror] = initial_[set];
    mirror ? device_.Copy(memory_.get(), mirror.get(), total_bytes_)
           : device_.Upload(memory_.get(), {host.get(), total_bytes_});
  }
  loaded_set_ = set;
  intact_ = false;
}

void TestBuffer::Rewind() {
  if (loaded_set_ != 0) Reset(0);
  intact_ = false;
  if (pristine_ && only_read_ != true) device_.Copy(data(), pristine_.get(), layout_.bytes);
}

void TestBuffer::NoteWrites(int set) {
  if (set != 0 || !pristine_ || !rule_.unchecked() || only_read_ == false) return;
  only_read_ = vouched_for_ ? !answers_[0].changed
                            : std::memcmp(seen_.get(), initial_[0].host.get(), total_bytes_) == 0;
}

void TestBuffer::CheckBounds(int set) {
  vouched_for_ = comparer_ != nullptr && !rule_.has_output() && AgreesWithMirror(set);
  intact_ = vouched_for_ && !is_output();
  if (vouched_for_) return;

  device_.Download({seen_.get(), total_bytes_}, memory_.get());
  const std::byte* const before = initial_[set].host.get();
  const auto require_unchanged = [&](size_t from, size_t to) {
    if (from >= to || std::memcmp(&seen_[from], before + from, to - from) == 0) return;
    const int64_t at = std::mismatch(before + from, before + to, &seen_[from]).first - before -
                       static_cast<int64_t>(offset_);
    const char* place = at < 0                ? "before the start of"
                        : at >= layout_.bytes ? "past the end of"
                        : is_output()         ? "between the rows of"
                                              : "to the input";
    throw KernelError(v1::Failure::OUT_OF_BOUNDS, fmt::format("wrote {} '{}', at byte {} of {}",
                                                              place, name_, at, layout_.bytes));
  };

  if (!is_output()) {
    require_unchanged(0, total_bytes_);
    intact_ = true;
    return;
  }
  size_t checked = 0;
  for (const auto& [from, to] : extents_) {
    require_unchanged(checked, offset_ + from);
    checked = offset_ + to;
  }
  require_unchanged(checked, total_bytes_);
}

void TestBuffer::LearnAnswer(int set) {
  CheckBounds(set);
  if (!is_output()) return;
  if (set == 0 && rule_.has_answer()) {
    GenerateInput(rule_.answer(), layout_, Random(SeedOf(name_)), &seen_[offset_]);
  }
  final_.resize(set);
  final_.push_back(Seal(std::exchange(seen_, MapPages(total_bytes_))));
  const Summary summary = rule_.unchecked() ? Summary() : SummarizeAnswer(set);
  const bool changed =
      std::memcmp(final_[set].host.get(), initial_[set].host.get(), total_bytes_) != 0;
  if (set == 0 && !changed && !rule_.unchecked()) pristine_ = {};  // No run has to be undone.
  answers_.resize(set);
  answers_.push_back({summary, Tolerance::Of(rule_, *layout_.dtype, summary), changed});
}

// Throws if the reference did not make a usable answer.
Summary TestBuffer::SummarizeAnswer(int set) const {
  struct Findings {
    Summary summary;
    Tally unwritten;
  };
  // A caller's buffer may hold anything where the kernel leaves it alone.
  const bool only_written = set == 0 && kind_ == v1::Argument::INOUT && rule_.inputs(0).has_file();
  std::vector<Findings> parts(CountElements(layout_) / BufferPart::kElements + 1);
  ForEachPart(layout_, [&](const BufferPart& part) {
    Findings found;
    part.ForEachElement([&](int64_t offset) {
      const std::byte* element = &final_[set].host[offset_ + offset];
      const std::byte* before = &initial_[set].host[offset_ + offset];
      if (only_written && SameBits(element, before, layout_.dtype->bytes)) return;
      const double value = layout_.dtype->Load(element);
      if (!std::isfinite(value) && IsPoison(element)) {
        found.unwritten.Add(part.first + found.summary.elements, offset);
      }
      found.summary.Add(value);
    });
    parts[part.first / BufferPart::kElements] = found;
  });

  Summary all;
  for (const auto& [summary, unwritten] : parts) {
    if (unwritten.count > 0) {
      throw KernelError(v1::Failure::INCOMPLETE_OUTPUT,
                        "left " + ElementName(unwritten.position) + " unwritten");
    }
    all.Add(summary);
  }
  if (all.finite == 0 && all.elements > 0 && set == 0 && !only_written) {
    throw KernelError(v1::Failure::WRONG_RESULT,
                      fmt::format("no element of '{}' is finite, so it can verify nothing", name_));
  }
  return all;
}

void TestBuffer::CheckAnswer(int set) const {
  if (set == 0 && rule_.has_output()) WriteElements(rule_.output(), layout_, &seen_[offset_]);
  if (!is_output() || vouched_for_ || rule_.unchecked()) return;
  const DType& dtype = *layout_.dtype;
  const std::byte *got = &seen_[offset_], *want = final_[set].host.get() + offset_;
  if (std::memcmp(got, want, layout_.bytes) == 0) return;

  const Tolerance& tolerance = answers_[set].tolerance;
  // A double cannot tell all 64-bit integers apart.
  const bool exact = !dtype.is_float() && tolerance.absolute == 0 && tolerance.relative == 0;
  Tally unwritten, wrong, imprecise;
  int64_t elements = 0;
  layout_.ForEachElement([&](int64_t offset) {
    const int64_t position = elements++;
    // In the narrow dtypes most elements of a right answer are identical, which is quick to see.
    if (SameBits(got + offset, want + offset, dtype.bytes)) return;
    const double value = dtype.Load(got + offset), wanted = dtype.Load(want + offset);
    const bool poison = std::isnan(value) && IsPoison(got + offset);
    if (!exact && !poison && tolerance.Admits(value, wanted)) {
      if (tolerance.IsImprecise(value, wanted)) imprecise.Add(position, offset);
      return;
    }
    const bool untouched =
        SameBits(got + offset, initial_[set].host.get() + offset_ + offset, dtype.bytes);
    (untouched ? unwritten : wrong).Add(position, offset);
  });

  // A failure is a fact, which goes to other nodes.
  const auto describe = [&](const Tally& first) {
    if (rule_.confidential()) return ElementName(first.position) + " is outside its tolerance";
    return fmt::format("{} is {}, not {}", ElementName(first.position),
                       Spell(dtype, got + first.offset), Spell(dtype, want + first.offset));
  };
  if (wrong.count > 0) {
    throw KernelError(
        v1::Failure::WRONG_RESULT,
        fmt::format("{}; {} of {} elements are wrong", describe(wrong), wrong.count, elements));
  }
  if (unwritten.count > 0) {
    throw KernelError(v1::Failure::INCOMPLETE_OUTPUT,
                      fmt::format("{} of {} elements are unwritten, the first being {}",
                                  unwritten.count, elements, ElementName(unwritten.position)));
  }
  if (imprecise.count > tolerance.most_imprecise) {
    throw KernelError(
        v1::Failure::WRONG_RESULT,
        fmt::format("{}; {} of {} elements are small and far off, and "
                    "cancellation explains at most {}. If such errors do not matter, give '{}' a "
                    "tolerance with `absolute` or `noise`",
                    describe(imprecise), imprecise.count, elements, tolerance.most_imprecise,
                    name_));
  }
}

bool TestBuffer::IsPoison(const std::byte* element) const {
  return kind_ == v1::Argument::OUT &&
         std::count(element, element + layout_.dtype->bytes, PoisonByte(*layout_.dtype)) ==
             layout_.dtype->bytes;
}

std::string TestBuffer::ElementName(int64_t position) const {
  std::vector<std::string> indices(layout_.dims.size());
  for (size_t axis = indices.size(); axis-- > 0; position /= layout_.dims[axis]) {
    indices[axis] = std::to_string(position % layout_.dims[axis]);
  }
  return fmt::format("{}[{}]", name_, Join(indices));
}

}  // namespace warptune
