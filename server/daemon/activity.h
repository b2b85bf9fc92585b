#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>

#include "warptune/v1/service.pb.h"

namespace warptune {

// Tells whether the daemon is in use, without a call having to read a clock, and on which devices.
class Activity {
 public:
  // Lasts as long as a call, on any thread.
  class Call {
   public:
    explicit Call(Activity& activity, bool counts = true) : activity_(activity), counts_(counts) {
      if (counts_) ++activity_.begun_;
    }
    Call(const Call&) = delete;
    ~Call() {
      if (counts_) ++activity_.ended_;
    }

   private:
    Activity& activity_;
    bool counts_;
  };

  explicit Activity(bool notes_devices) : notes_devices_(notes_devices) {}

  // Whether any call has been in progress since the last time of asking. For one thread.
  bool Poll() {
    const uint64_t ended_before = ended_at_poll_;
    ended_at_poll_ = ended_;
    return begun_ != ended_before;
  }

  // During a Call. Tuning uses a device, and so does a lookup that names one and counts.
  void NoteDevices(const google::protobuf::Message& /*request*/) {}
  void NoteDevices(const v1::TuneRequest& request) { Note(request.query().device()); }
  void NoteDevices(const v1::LookupRequest& request) {
    const std::string& device = request.query().device();
    if (!request.uncounted() && !device.empty()) Note(device);
  }
  void NoteDevices(const v1::LookupBatchRequest& batch) {
    for (const v1::LookupRequest& request : batch.requests()) NoteDevices(request);
  }

  // As callers spelt them.
  std::set<std::string> devices() const {
    const std::lock_guard lock(mutex_);
    return devices_;
  }

  // For the thread that polls. It does nothing if a call has begun since the last poll.
  void ForgetDevices() {
    const std::lock_guard lock(mutex_);
    if (begun_ == ended_at_poll_) devices_.clear();
  }

 private:
  void Note(const std::string& device) {
    if (!notes_devices_) return;
    const std::lock_guard lock(mutex_);
    devices_.insert(device);
  }

  const bool notes_devices_;
  std::atomic<uint64_t> begun_ = 0, ended_ = 0;
  uint64_t ended_at_poll_ = 0;
  mutable std::mutex mutex_;
  std::set<std::string> devices_;
};

}  // namespace warptune
