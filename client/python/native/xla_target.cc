#include "client/python/native/xla_target.h"

#include <fmt/core.h>

#include <mutex>
#include <shared_mutex>

#include "client/python/native/convert.h"
#include "client/python/native/state.h"
#include "client/python/native/xla_call.h"

namespace warptune::python {
namespace {

// A compiled program outlives its process in JAX's cache, so it holds only its kernels' names.
class NamedKernels {
 public:
  // XLA gives a handler no state of ours. Its threads may still run at exit, so this stays.
  static NamedKernels& OfProcess() {
    static auto& kernels = *new NamedKernels;
    return kernels;
  }

  void Set(const std::string& name, client::Kernel kernel) {
    const std::unique_lock lock(mutex_);
    // What is replaced may be the last of its client, which then ends outside the lock.
    std::swap(by_name_.try_emplace(name, kernel).first->second, kernel);
  }

  client::Kernel Get(std::string_view name) const {
    const std::shared_lock lock(mutex_);
    if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
    throw client::Error(client::Error::Code::kInvalidInput,
                        fmt::format("this process has not traced the kernel {}; open it with the "
                                    "same options, and pass it to warptune.jax.register()",
                                    name));
  }

 private:
  mutable std::shared_mutex mutex_;
  std::map<std::string, client::Kernel, std::less<>> by_name_;
};

xla::Status* NewStatus(const xla::CallFrame& frame, int code, const char* message) {
  xla::CreateStatusArguments arguments{.message = message, .code = code};
  return frame.api->create_status(&arguments);
}

int StatusCode(const client::Error& error) {
  using enum client::Error::Code;
  if (error.code() == kInvalidInput || error.code() == kLayout) return xla::kInvalidArgument;
  return error.code() == kUnavailable ? xla::kUnavailable : xla::kInternal;
}

// XLA asks this when a handler is registered. With no traits, it keeps the calls out of its CUDA
// graphs, which would hold on to one kernel for good.
bool AnswerMetadata(const xla::CallFrame& frame) {
  xla::Extension* const extension = frame.header.extensions;
  if (extension == nullptr || extension->type != xla::kMetadataExtension) return false;
  xla::Metadata& metadata = *reinterpret_cast<xla::MetadataExtension*>(extension)->metadata;
  metadata.version = {{sizeof(xla::Version)}, xla::kMajorVersion, xla::kMinorVersion};
  metadata.traits = 0;
  return true;
}

template <client::Backend kBackend>
xla::Status* HandleCall(xla::CallFrame* frame) try {
  if (AnswerMetadata(*frame)) return nullptr;
  const std::string_view name = xla::StringAttribute(*frame, "kernel");
  xla::Launch(NamedKernels::OfProcess().Get(name), kBackend, *frame);
  return nullptr;
} catch (const xla::Refusal& refusal) {
  return refusal.status;
} catch (const client::Error& error) {
  return NewStatus(*frame, StatusCode(error), error.what());
} catch (const std::bad_alloc&) {
  return NewStatus(*frame, xla::kResourceExhausted, "warptune is out of memory");
} catch (const std::exception& error) {
  return NewStatus(*frame, xla::kInternal, error.what());
}

}  // namespace

PyObject* XlaHandlers(PyObject* /*module*/, PyObject* /*nothing*/) {
  return Guarded([] {
    Ref handlers(PyDict_New());
    const auto add = [&](const char* platform, xla::Handler* handler) {
      const Ref capsule(PyCapsule_New(reinterpret_cast<void*>(handler), nullptr, nullptr));
      Checked(PyDict_SetItemString(handlers.get(), platform, capsule.get()));
    };
    add("cpu", HandleCall<client::Backend::kCpu>);
    add("CUDA", HandleCall<client::Backend::kCuda>);
    add("ROCM", HandleCall<client::Backend::kHip>);
    return handlers;
  });
}

PyObject* NameForXla(PyObject* module, PyObject* arguments) {
  return Guarded([&] {
    const char* name;
    PyObject* object;
    Parse(arguments, "O!s", Ref::To(module).Attribute("Kernel").get(), &object, &name);
    const client::Kernel& kernel = Boxed<KernelState>::Of(object).kernel;
    WithoutGil([&] { NamedKernels::OfProcess().Set(name, kernel); });
    return Ref::None();
  });
}

}  // namespace warptune::python
