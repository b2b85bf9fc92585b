#include <grpc/grpc.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/generic/generic_stub.h>

#include <atomic>

#include "client/transport/wire.h"
#include "proto/rpc_status.h"
#include "runtime/fork.h"

namespace warptune::client {
namespace {

// One call, a step at a time.
class GrpcCall {
 public:
  GrpcCall(grpc::GenericStub& stub, const std::string& method, const Wire::Listener& listener)
      : listener_(listener), stream_(stub.PrepareCall(&context_, method, &queue_)) {}

  void Run(const std::string& request) {
    const grpc::Slice slice(request);
    stream_->StartCall(this);
    bool open = Await();
    if (open) {
      stream_->WriteLast(grpc::ByteBuffer(&slice, 1), {}, this);
      Await();
    }
    for (grpc::ByteBuffer buffer; open && !failure_;) {
      stream_->Read(&buffer, this);
      grpc::Slice whole;
      open = Await() && buffer.DumpToSingleSlice(&whole).ok();
      const std::string message(whole.begin(), whole.end());
      if (open) Tell(&message);
    }
    grpc::Status status;
    stream_->Finish(&status, this);
    Await();
    if (failure_) std::rethrow_exception(failure_);
    // This side did not cancel, so the daemon is stopping.
    if (status.error_code() == grpc::StatusCode::CANCELLED) throw Unavailable("it hung up");
    ThrowUnlessOk(status);
  }

 private:
  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    const std::chrono::milliseconds period(kListenerPeriodMs);
    while (queue_.AsyncNext(&tag, &ok, std::chrono::system_clock::now() + period) ==
           grpc::CompletionQueue::TIMEOUT) {
      Tell(nullptr);
    }
    return ok;
  }

  // What the listener throws waits until gRPC has let go of the call.
  void Tell(const std::string* message) {
    try {
      if (!failure_) listener_(message);
    } catch (const std::exception&) {
      failure_ = std::current_exception();
      context_.TryCancel();
    }
  }

  const Wire::Listener& listener_;
  std::exception_ptr failure_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
};

class GrpcWire final : public Wire {
 public:
  explicit GrpcWire(const Endpoint& endpoint)
      : stub_(new grpc::GenericStub(OpenChannel(endpoint))) {}

  ~GrpcWire() override {
    if (generation_ == ForkGeneration()) delete stub_;
  }

  void Call(const std::string& method, const std::string& request,
            const Listener& listener) override {
    GrpcCall(*stub_, method, listener).Run(request);
  }

 private:
  uint32_t generation_ = ForkGeneration();
  grpc::GenericStub* stub_;  // owned, unless it was inherited
};

}  // namespace

std::unique_ptr<Wire> OpenGrpcWire(const Endpoint& endpoint) {
  static constinit std::atomic<int64_t> grpc_generation = -1;
  int64_t first = -1;
  if (grpc_generation.compare_exchange_strong(first, ForkGeneration())) {
    grpc_init();  // for good: shutting down runs on a thread that would race with exit()
  } else if (first != ForkGeneration()) {
    return nullptr;
  }
  return std::make_unique<GrpcWire>(endpoint);
}

}  // namespace warptune::client
