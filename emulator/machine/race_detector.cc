#include "emulator/machine/race_detector.h"

namespace warptune::emulator {
namespace {

// Which bytes of the word at `word` the range covers.
uint8_t BytesOfWord(uint32_t word, uint32_t offset, uint32_t bytes) {
  const uint32_t first = offset > word ? offset - word : 0;
  const uint32_t end = std::min(offset + bytes - word, 4U);
  return (1U << end) - (1U << first);
}

// A warp has one clock, which ticks whenever lanes synchronise. Within a tick, only a lane's own
// accesses are ordered.
inline bool HappensBefore(const Access& earlier, const Attempt& attempt) {
  const uint32_t known = (*attempt.known)[earlier.agent];
  if (earlier.agent != attempt.warp) return earlier.tick <= known;
  return earlier.tick < known ||
         (earlier.thread == attempt.access.thread && !earlier.by_several_lanes);
}

inline bool Races(const Access& earlier, const Attempt& attempt) {
  if (earlier.kind == Access::kStrong && attempt.access.kind == Access::kStrong) return false;
  return !HappensBefore(earlier, attempt);
}

// A barrier orders threads, and not proxies: TMA can overtake a load that was issued before it.
inline bool LacksFence(const Access& earlier, const Attempt& attempt) {
  return attempt.access.kind == Access::kAsyncProxy && earlier.needs_proxy_fence() &&
         earlier.tick > attempt.known->ProxyFenced(earlier.agent);
}

}  // namespace

inline RaceDetector::Word& RaceDetector::WordAt(uint32_t offset) {
  std::unique_ptr<Page>& page = pages_[offset / kPageBytes];
  if (!page) [[unlikely]]
    page = std::make_unique<Page>();
  return (*page)[offset % kPageBytes / 4];
}

inline void RaceDetector::RememberRead(Word& word, uint8_t bytes, const Attempt& attempt) {
  const Access& access = attempt.access;
  Access* record = nullptr;
  for (Access& read : word.reads) {
    if (read.agent != access.agent || read.bytes != bytes) continue;
    if (read.tick == access.tick && read.kind == access.kind) {
      if (read.thread != access.thread) read.by_several_lanes = true;
      return;
    }
    record = &read;
    break;
  }
  for (size_t i = 0; record == nullptr && i < word.reads.size(); ++i) {
    Access& read = word.reads[i];
    const bool superseded =
        (read.bytes & ~bytes) == 0 && HappensBefore(read, attempt) && !LacksFence(read, attempt);
    if (read.bytes == 0 || superseded) record = &read;
  }
  // Forgetting a read can hide a race on this word, but cannot invent one. Rotating the victim
  // lets neighbouring words remember different readers.
  if (record == nullptr) record = &word.reads[evictions_++ % word.reads.size()];
  *record = access;
  record->bytes = bytes;
}

std::optional<Hazard> RaceDetector::Read(uint32_t offset, uint32_t bytes, const Attempt& attempt) {
  bool any_unwritten = false;
  for (uint32_t at = offset & ~3U; at < offset + bytes; at += 4) {
    Word& word = WordAt(at);
    const uint8_t covered = BytesOfWord(at, offset, bytes);
    uint32_t unwritten = covered;
    for (const Access& write : word.writes) {
      if ((write.bytes & unwritten) == 0) continue;
      if (write.kind != Access::kAgreed && Races(write, attempt)) {
        return Hazard{Hazard::kAfterWrite, std::max(at, offset), write};
      }
      if (LacksFence(write, attempt)) {
        return Hazard{Hazard::kAfterWrite, std::max(at, offset), write, true};
      }
      unwritten &= ~write.bytes;
      if (unwritten == 0) break;
    }
    any_unwritten |= unwritten != 0;
    RememberRead(word, covered, attempt);
  }
  if (any_unwritten) return Hazard{Hazard::kUnwritten, offset, {}};
  return std::nullopt;
}

std::optional<Hazard> RaceDetector::Write(uint32_t offset, uint32_t bytes, const Attempt& attempt,
                                          bool unchanged) {
  Access access = attempt.access;
  for (uint32_t at = offset & ~3U; at < offset + bytes; at += 4) {
    Word& word = WordAt(at);
    access.bytes = BytesOfWord(at, offset, bytes);
    for (Access& write : word.writes) {
      if ((write.bytes & access.bytes) == 0) continue;
      if (!Races(write, attempt)) {
        if (!LacksFence(write, attempt)) continue;
        return Hazard{Hazard::kAfterWrite, std::max(at, offset), write, true};
      }
      const bool agrees = unchanged || (attempt.replicated && write.pc == access.pc);
      if (!agrees || write.is_async()) {
        return Hazard{Hazard::kAfterWrite, std::max(at, offset), write};
      }
      // Compilers let every thread that holds a value store it.
      write.kind = Access::kAgreed;
      access.bytes &= ~write.bytes;
    }
    if (access.bytes == 0) continue;
    for (Access& read : word.reads) {
      if ((read.bytes & access.bytes) == 0) continue;
      if (Races(read, attempt)) return Hazard{Hazard::kAfterRead, std::max(at, offset), read};
      if (LacksFence(read, attempt)) {
        return Hazard{Hazard::kAfterRead, std::max(at, offset), read, true};
      }
      read.bytes &= ~access.bytes;
    }
    RememberWrite(word, access);
  }
  return std::nullopt;
}

void RaceDetector::Overwrite(uint32_t offset, uint32_t bytes, Access access) {
  for (uint32_t at = offset & ~3U; at < offset + bytes; at += 4) {
    access.bytes = BytesOfWord(at, offset, bytes);
    RememberWrite(WordAt(at), access);
  }
}

bool RaceDetector::IsWritten(uint32_t offset) {
  const auto covers = [&](const Access& write) { return (write.bytes >> offset % 4 & 1) != 0; };
  return std::ranges::any_of(WordAt(offset).writes, covers);
}

void RaceDetector::RememberWrite(Word& word, Access access) {
  for (Access& write : word.writes) write.bytes &= ~access.bytes;
  // The records cover different bytes of four, so one is free now.
  *std::ranges::find_if(word.writes, [](const Access& write) { return write.bytes == 0; }) = access;
}

}  // namespace warptune::emulator
