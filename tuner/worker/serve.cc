#include "tuner/worker/serve.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "base/process.h"
#include "base/text.h"
#include "runtime/backend.h"
#include "tuner/build/blame.h"
#include "tuner/build/channel.h"
#include "tuner/build/failure.h"
#include "tuner/worker/compiler.h"
#include "tuner/worker/harness.h"
#include "tuner/worker/keyed_files.h"

namespace warptune {
namespace {

std::unique_ptr<Compiler> LoadCompiler(const Backend& backend, const std::string& path,
                                       int driver_major = 0) {
  switch (backend.compiler) {
    case Backend::Compiler::kNvrtc:
      return LoadNvrtc(path, driver_major);
    case Backend::Compiler::kHiprtc:
      return LoadHiprtc(path);
    case Backend::Compiler::kHost:
      return LoadHostCompiler(path);
  }
  throw Unavailable("the {} backend has no compiler", backend.name);
}

internal::BackendReport Probe(const internal::Probe& probe) {
  const Backend& backend = GetBackend(probe.backend());
  Discovery found;
  try {
    found = backend.discover();
  } catch (const Error& error) {
    if (backend.is_host) throw;  // It needs no driver, so this is a bad setting.
    found.driver = Printable(error.what());
  }
  internal::BackendReport report;
  report.set_backend(probe.backend());
  report.set_driver(found.driver);
  report.mutable_devices()->Add(found.devices.begin(), found.devices.end());
  if (report.devices().empty() && !probe.always_find_compiler()) return report;

  try {
    const auto compiler = LoadCompiler(backend, "", found.driver_major);
    report.set_toolchain(compiler->Toolchain());
    report.set_compiler(compiler->path());
  } catch (const Error& error) {
    const auto* failure = dynamic_cast<const KernelError*>(&error);
    if (failure != nullptr && failure->kind() == v1::Failure::OUT_OF_MEMORY) throw;
    report.set_compiler(Printable(error.what()));
  }
  for (v1::Device& device : *report.mutable_devices()) device.set_toolchain(report.toolchain());
  return report;
}

v1::Device::Sharing SharingOf(const std::string& id) {
  for (const v1::Device& device : GetBackend(id.substr(0, id.find(':'))).discover().devices) {
    if (device.id() == id) return device.sharing();
  }
  throw Unavailable("there is no device '{}'", id);
}

// Ends this process and all that it started, whatever they are doing, when the parent has gone.
class Departure {
 public:
  // It must last as long as the process.
  Departure() {
    // A suspended worker has to wake in order to notice, and the kernel may hang it up first.
    prctl(PR_SET_PDEATHSIG, SIGCONT);
    std::signal(SIGHUP, SIG_IGN);
    std::thread([this] {
      pollfd channel{Process::kChannelFd, POLLRDHUP, 0};
      TEMP_FAILURE_RETRY(poll(&channel, 1, -1));
      Leave();
    }).detach();
  }

  // Names the folder that the parent would have removed.
  void TakeAlong(fs::path folder) {
    const std::lock_guard lock(mutex_);
    folder_ = std::move(folder);
  }

  [[noreturn]] void Leave() {
    const std::lock_guard lock(mutex_);
    std::error_code ignored;
    if (!folder_.empty()) fs::remove_all(folder_, ignored);
    kill(-getpid(), SIGKILL);
    _exit(0);  // It leads no group if it was started by hand.
  }

 private:
  std::mutex mutex_;
  fs::path folder_;
};

class RequestHandler {
 public:
  internal::Reply Handle(const internal::Request& request) {
    internal::Reply reply;
    try {
      Dispatch(request, reply);
    } catch (const KernelError& error) {
      *reply.mutable_failure() = MakeFailure(error.kind(), error.what());
    } catch (const std::bad_alloc&) {
      *reply.mutable_failure() =
          MakeFailure(v1::Failure::OUT_OF_MEMORY, "the host is out of memory");
    } catch (const std::exception& error) {
      reply.set_error(Printable(error.what()));
    }
    return reply;
  }

 private:
  void Dispatch(const internal::Request& request, internal::Reply& reply) {
    if (request.has_probe()) {
      *reply.mutable_report() = Probe(request.probe());
    } else if (request.has_compile()) {
      *reply.mutable_binary() = Compile(request.compile());
    } else if (request.has_ask_sharing()) {
      reply.set_sharing(SharingOf(request.ask_sharing().device()));
    } else if (request.has_open()) {
      if (!device_) device_ = OpenDevice(request.open().device());
      reply.set_free_bytes(device_->FreeBytes());
    } else if (request.has_timer()) {
      StartTimer(*device_, request.timer(), request.timeout_s());
    } else if (request.has_setup()) {
      harness_.emplace(*device_, request.setup(), request.timeout_s());
    } else if (request.has_run()) {
      *reply.mutable_timing() = harness_.value().Run(request.run(), request.timeout_s());
    }
  }

  internal::Binary Compile(const internal::Compile& request) {
    // The parent removes this folder, and with it whatever a killed compiler leaves.
    setenv("TMPDIR", request.directory().c_str(), 1);
    std::unique_ptr<Compiler>& compiler = compilers_[request.backend()];
    if (!compiler) compiler = LoadCompiler(GetBackend(request.backend()), request.compiler());
    try {
      internal::Binary binary = CompileKeyedFiles(*compiler, request);
      binary.set_log(Printable(binary.log(), 1 << 16));
      return binary;
    } catch (const KernelError& error) {
      ThrowIfHostsFault(error.what(), request.directory());
      throw;
    }
  }

  std::map<std::string, std::unique_ptr<Compiler>> compilers_;
  std::unique_ptr<Device> device_;
  std::optional<Harness> harness_;
};

}  // namespace

void ServeAsWorker() {
  prctl(PR_SET_NAME, "warptune-worker");
  // Candidates crash as a matter of course.
  const rlimit no_core_files{};
  setrlimit(RLIMIT_CORE, &no_core_files);
  fcntl(Process::kChannelFd, F_SETFD, FD_CLOEXEC);
  Departure departure;

  RequestHandler handler;
  MessageReader reader;
  for (internal::Request request;;) {
    const MessageReader::Status status = reader.Read(Process::kChannelFd, request);
    if (status == MessageReader::Status::kClosed) departure.Leave();
    if (status == MessageReader::Status::kComplete) {
      if (request.has_compile()) departure.TakeAlong(request.compile().directory());
      SendMessage(Process::kChannelFd, handler.Handle(request));
    }
  }
}

}  // namespace warptune
