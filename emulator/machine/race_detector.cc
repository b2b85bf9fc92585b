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
bool HappensBefore(const Access& earlier, const Attempt& attempt) {
  const uint32_t known = (*attempt.known)[earlier.agent];
  if (earlier.agent != attempt.warp) return earlier.tick <= known;
  return earlier.tick < known ||
         (earlier.thread == attempt.access.thread && !earlier.by_several_lanes);
}

bool Races(const Access& earlier, const Attempt& attempt) {
  if (earlier.kind == Access::kStrong && attempt.access.kind == Access::kStrong) return false;
  return !HappensBefore(earlier, attempt);
}

}  // namespace

RaceDetector::Word& RaceDetector::WordAt(uint32_t offset) {
  std::unique_ptr<Page>& page = pages_[offset / kPageBytes];
  if (!page) page = std::make_unique<Page>();
  return (*page)[offset % kPageBytes / 4];
}

std::optional<Hazard> RaceDetector::Read(uint32_t offset, uint32_t bytes, const Attempt& attempt) {
  Access access = attempt.access;
  for (uint32_t at = offset & ~3U; at < offset + bytes; at += 4) {
    Word& word = WordAt(at);
    access.bytes = BytesOfWord(at, offset, bytes);
    uint32_t unwritten = access.bytes;
    for (const Access& write : word.writes) {
      if ((write.bytes & unwritten) == 0) continue;
      if (write.kind != Access::kAgreed && Races(write, attempt)) {
        return Hazard{Hazard::kAfterWrite, std::max(at, offset), write};
      }
      if (access.kind == Access::kAsyncProxy && !write.is_async() &&
          write.tick > fenced_[write.agent]) {
        return Hazard{Hazard::kUnfenced, std::max(at, offset), write};
      }
      unwritten &= ~write.bytes;
      if (unwritten == 0) break;
    }
    if (unwritten != 0) return Hazard{Hazard::kUnwritten, at + __builtin_ctz(unwritten), {}};
    RememberRead(word, access, attempt);
  }
  return std::nullopt;
}

void RaceDetector::RememberRead(Word& word, Access access, const Attempt& attempt) {
  Access* spare = nullptr;
  for (Access& read : word.reads) {
    if (read.agent == access.agent && read.bytes == access.bytes) {
      access.by_several_lanes =
          read.tick == access.tick && (read.by_several_lanes || read.thread != access.thread);
      read = access;
      return;
    }
    if (spare == nullptr &&
        (read.bytes == 0 || ((read.bytes & ~access.bytes) == 0 && HappensBefore(read, attempt)))) {
      spare = &read;
    }
  }
  // Forgetting a read can hide a race on this word, but cannot invent one. Rotating the victim
  // lets neighbouring words remember different readers.
  *(spare != nullptr ? spare : &word.reads[evictions_++ % word.reads.size()]) = access;
}

std::optional<Hazard> RaceDetector::Write(uint32_t offset, uint32_t bytes, const Attempt& attempt,
                                          bool unchanged) {
  Access access = attempt.access;
  for (uint32_t at = offset & ~3U; at < offset + bytes; at += 4) {
    Word& word = WordAt(at);
    access.bytes = BytesOfWord(at, offset, bytes);
    for (Access& write : word.writes) {
      if ((write.bytes & access.bytes) == 0 || !Races(write, attempt)) continue;
      if (!unchanged || write.is_async()) {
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

void RaceDetector::RememberWrite(Word& word, Access access) {
  for (Access& write : word.writes) write.bytes &= ~access.bytes;
  // The records cover different bytes of four, so one is free now.
  *std::ranges::find_if(word.writes, [](const Access& write) { return write.bytes == 0; }) = access;
}

}  // namespace warptune::emulator
