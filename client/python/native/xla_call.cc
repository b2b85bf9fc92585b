#include "client/python/native/xla_call.h"

#include <charconv>
#include <future>

#include "client/convert.h"
#include "client/session.h"

namespace warptune::xla {
namespace {

using Kind = client::Parameter::Kind;

[[noreturn]] void Malformed(std::string_view what) {
  throw client::Error(client::Error::Code::kInvalidInput,
                      fmt::format("this is not a call that warptune has traced: {}", what));
}

void Check(Status* status) {
  if (status != nullptr) throw Refusal{status};
}

client::DType DTypeOf(const Buffer& buffer) {
  switch (buffer.dtype) {
#define X(name, enumerator, value) \
  case value:                      \
    return client::DType::name;
    WARPTUNE_XLA_DTYPES(X)
#undef X
    default:
      Malformed("no kernel takes its dtype");
  }
}

template <class Number>
Number ParseScalar(std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) Malformed("a scalar is no number");
  return number;
}

// A frame's buffers and scalars, as the client library takes them.
class FrameArguments {
 public:
  FrameArguments(const std::vector<client::Parameter>& parameters, client::Device device,
                 const CallFrame& frame)
      : tensors_(parameters.size()), inputs_(parameters.size()), all_(parameters.size()) {
    std::string_view rest = StringAttribute(frame, "arguments");
    std::span operands(frame.operands.buffers, frame.operands.size);
    std::span results(frame.results.buffers, frame.results.size);
    for (size_t index = 0; index < parameters.size(); ++index) {
      const client::Parameter& parameter = parameters[index];
      const std::string_view item = rest.substr(0, rest.find(','));
      if (item.size() == rest.size()) Malformed("it has too few arguments");
      rest.remove_prefix(item.size() + 1);
      if (item.empty()) continue;

      if (parameter.kind == Kind::kInOut) Malformed("it would change an operand");
      if (parameter.kind != Kind::kScalar) {
        all_[index] = tensors_[index] =
            Take(parameter.kind == Kind::kOut ? results : operands, device);
      } else if (parameter.integer) {
        all_[index] = ParseScalar<int64_t>(item);
      } else {
        all_[index] = ParseScalar<double>(item);
      }
      if (parameter.kind != Kind::kOut) inputs_[index] = all_[index];
    }
    if (!rest.empty() || !operands.empty() || !results.empty()) {
      Malformed("it has too many arguments");
    }
  }
  FrameArguments(const FrameArguments&) = delete;

  // Without the outputs, as when the call was traced, so that they pose the same problem.
  client::Arguments inputs() const { return inputs_; }
  client::Arguments all() const { return all_; }

 private:
  static client::Tensor Take(std::span<Buffer* const>& buffers, client::Device device) {
    if (buffers.empty()) Malformed("it has too few buffers");
    const Buffer& buffer = *buffers.front();
    buffers = buffers.subspan(1);
    return {buffer.data, DTypeOf(buffer), device,
            client::Dims(std::span(buffer.dims, buffer.rank))};
  }

  std::vector<client::Tensor> tensors_;
  std::vector<client::Argument> inputs_, all_;
};

// Scratch memory for one launch. XLA gives a GPU's to no other work until the stream has got there.
class Workspace {
 public:
  Workspace(size_t bytes, client::Backend backend, const CallFrame& frame)
      : frame_(frame), bytes_(bytes) {
    if (bytes == 0) return;
    if (backend == client::Backend::kCpu) {
      on_host_ = std::make_unique_for_overwrite<std::byte[]>(padded_bytes());
      return;
    }
    AllocateArguments arguments{
        .context = frame.context, .size = padded_bytes(), .alignment = kMaxAlignment};
    Check(frame.api->allocate(&arguments));
    on_device_ = static_cast<std::byte*>(arguments.data);
  }
  Workspace(const Workspace&) = delete;

  ~Workspace() {
    if (on_device_ == nullptr) return;
    FreeArguments arguments{.context = frame_.context, .size = padded_bytes(), .data = on_device_};
    DestroyStatusArguments failure{.status = frame_.api->free(&arguments)};
    if (failure.status != nullptr) frame_.api->destroy_status(&failure);
  }

  std::span<std::byte> memory() const {
    std::byte* const start = on_host_ ? on_host_.get() : on_device_;
    return {start + -reinterpret_cast<uintptr_t>(start) % kWorkspaceAlignment, bytes_};
  }

 private:
  size_t padded_bytes() const { return bytes_ + kWorkspaceAlignment; }

  const CallFrame& frame_;
  size_t bytes_;
  std::unique_ptr<std::byte[]> on_host_;
  std::byte* on_device_ = nullptr;
};

client::Device DeviceOf(client::Backend backend, const CallFrame& frame) {
  if (backend == client::Backend::kCpu) return {};
  if (frame.api->header.struct_size < sizeof(Api)) {
    throw client::Error(client::Error::Code::kFailed, "this JAX is too old to name its GPU");
  }
  OrdinalArguments arguments{.context = frame.context};
  Check(frame.api->ordinal(&arguments));
  return {backend, static_cast<uint8_t>(arguments.ordinal)};
}

void* StreamOf(client::Backend backend, const CallFrame& frame) {
  StreamArguments arguments{.context = frame.context};
  if (backend != client::Backend::kCpu) Check(frame.api->stream(&arguments));
  return arguments.stream;
}

// XLA may be on Python's main thread, where a client that asks its daemon takes the GIL to look for
// signals. So another thread asks, and this one then finds the call in the client's cache.
client::Call PrepareAside(const client::Kernel& kernel, client::Arguments inputs,
                          client::Device device) {
  client::Public([&] {
    const client::DeviceContext& context = kernel.state().client.ContextOf(device);
    std::async(std::launch::async, [&] {
      const client::DeviceContext::Entered entered(context);
      kernel.Prepare(inputs);
    }).get();
  });
  return kernel.Prepare(inputs);
}

}  // namespace

std::string_view StringAttribute(const CallFrame& frame, std::string_view name) {
  const auto view = [](const Text& text) { return std::string_view(text.data, text.size); };
  const Attributes& attributes = frame.attributes;
  for (int64_t index = 0; index < attributes.size; ++index) {
    if (view(*attributes.names[index]) == name && attributes.types[index] == kStringAttribute) {
      return view(*static_cast<const Text*>(attributes.values[index]));
    }
  }
  Malformed(fmt::format("it lacks '{}'", name));
}

void Launch(const client::Kernel& kernel, client::Backend backend, const CallFrame& frame) {
  const client::Device device = DeviceOf(backend, frame);
  const FrameArguments arguments(kernel.parameters(), device, frame);
  std::optional<client::Call> call = kernel.Cached(arguments.inputs());
  if (!call) call = PrepareAside(kernel, arguments.inputs(), device);
  const Workspace workspace(call->workspace_bytes(), backend, frame);
  call->Launch(arguments.all(),
               {.stream = StreamOf(backend, frame), .workspace = workspace.memory()});
}

}  // namespace warptune::xla
