#include "tuner/worker/comparer.h"

namespace warptune {

Comparer::Comparer(Device& gpu, const std::string& code)
    : gpu_(gpu), module_(gpu.Load(code)), differs_(gpu.Allocate(sizeof(uint32_t))) {}

bool Comparer::Agree(const DType& dtype, const std::byte* got, const std::byte* want, size_t bytes,
                     Leeway leeway) const {
  const bool known = dtype.name == "f32" || dtype.name == "f16" || dtype.name == "bf16";
  const DType& unit = known ? dtype : GetDType("u8");
  if (!known) leeway = {};

  const Geometry geometry{.grid = {8 * gpu_.info().units(), 1, 1}, .block = {256, 1, 1}};
  size_t count = bytes / unit.bytes, first = leeway.from / unit.bytes,
         last = leeway.to / unit.bytes;
  std::byte* flag = differs_.get();
  void* arguments[] = {&got, &want, &count, &first, &last, &leeway.absolute, &leeway.relative,
                       &flag};
  uint32_t differs = 0;
  gpu_.Fill(flag, 0, sizeof differs);
  gpu_.executor().Enqueue(module_->Prepare(fmt::format("wt_compare_{}", unit.name), geometry),
                          geometry, arguments, {gpu_.stream()});
  gpu_.Download(std::as_writable_bytes(std::span(&differs, 1)), flag);
  return differs == 0;
}

bool Comparer::Works() const {
  const float numbers[] = {1, 2};
  const Allocation pair = gpu_.Allocate(sizeof numbers);
  gpu_.Upload(pair.get(), std::as_bytes(std::span(numbers)));
  return !Agree(GetDType("f32"), pair.get(), pair.get() + sizeof(float), sizeof(float),
                {.to = sizeof(float), .relative = 0.1});
}

}  // namespace warptune
