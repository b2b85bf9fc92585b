#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/process.h"
#include "base/socket.h"
#include "client/transport/wire.h"

namespace warptune::client {
namespace {

// The caller sends the method and the request. The relay answers with any number of messages, and
// then kDone, or kFailure plus an Error::Code with its text.
enum FrameKind : uint32_t { kMessage, kDone, kFailure };

struct Frame {
  uint32_t kind;
  std::string bytes;
};

struct FrameHeader {
  uint32_t kind, size;
};

void SendFrame(int fd, uint32_t kind, const std::string& bytes) {
  const FrameHeader header{kind, static_cast<uint32_t>(bytes.size())};
  const std::string all =
      std::string(reinterpret_cast<const char*>(&header), sizeof header) + bytes;
  if (!SendAll(fd, all)) throw Unavailable("the relay has ended");
}

void ReceiveAll(int fd, void* to, size_t size) {
  for (auto* next = static_cast<char*>(to); size > 0;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, next, size));
    if (count <= 0) throw Unavailable("the relay has ended");
    next += count;
    size -= count;
  }
}

Frame ReceiveFrame(int fd) {
  FrameHeader header{};
  ReceiveAll(fd, &header, sizeof header);
  Frame frame{header.kind, std::string(header.size, '\0')};
  ReceiveAll(fd, frame.bytes.data(), header.size);
  return frame;
}

bool Readable(int fd, int timeout_ms) {
  pollfd event{fd, POLLIN};
  return poll(&event, 1, timeout_ms) > 0;
}

class RelayWire final : public Wire {
 public:
  RelayWire(fs::path program, std::string address)
      : program_(std::move(program)), address_(std::move(address)) {}

  void Call(const std::string& method, const std::string& request,
            const Listener& listener) override {
    SocketPair channel;
    const UniqueFd nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
    const Process relay({program_, "relay"}, {"WARPTUNE_ADDRESS=" + address_}, channel.theirs.get(),
                        nowhere.get());
    channel.theirs = {};  // so that the relay's end shows as the end of the stream
    const int ours = channel.ours.get();
    SendFrame(ours, kMessage, method);
    SendFrame(ours, kMessage, request);
    for (;;) {
      while (!Readable(ours, kListenerPeriodMs)) listener(nullptr);
      const Frame frame = ReceiveFrame(ours);
      if (frame.kind == kDone) return;
      if (frame.kind >= kFailure)
        throw warptune::Error(static_cast<warptune::Error::Code>(frame.kind - kFailure),
                              frame.bytes);
      listener(&frame.bytes);
    }
  }

 private:
  fs::path program_;
  std::string address_;
};

}  // namespace

std::unique_ptr<Wire> OpenRelayWire(const fs::path& program, const std::string& address) {
  return std::make_unique<RelayWire>(program, address);
}

int ServeAsRelay() {
  constexpr int kCaller = Process::kChannelFd;
  const Frame method = ReceiveFrame(kCaller), request = ReceiveFrame(kCaller);
  try {
    OpenGrpcWire(Endpoint::FromEnvironment())
        ->Call(method.bytes, request.bytes, [](const std::string* message) {
          if (Readable(kCaller, 0)) throw Cancelled();  // The caller has gone.
          if (message != nullptr) SendFrame(kCaller, kMessage, *message);
        });
    SendFrame(kCaller, kDone, "");
  } catch (const warptune::Error& error) {
    SendFrame(kCaller, kFailure + static_cast<uint32_t>(error.code()), error.what());
  }
  return 0;
}

}  // namespace warptune::client
