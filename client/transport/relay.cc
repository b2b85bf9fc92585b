// A forked child cannot use gRPC, so another process makes its calls. Each call has a socket of its
// own, which the child hands to that process; closing it cancels the call.

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "base/process.h"
#include "base/socket.h"
#include "client/transport/wire.h"
#include "runtime/fork.h"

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

// One byte, and a descriptor with it.
struct DescriptorMessage {
  DescriptorMessage() = default;
  DescriptorMessage(const DescriptorMessage&) = delete;

  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

void SendDescriptor(int socket, int fd) {
  DescriptorMessage message;
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_len = CMSG_LEN(sizeof fd);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  if (TEMP_FAILURE_RETRY(sendmsg(socket, &message.header, MSG_NOSIGNAL)) != 1) {
    throw Unavailable("the relay has ended");
  }
}

// None once the sender has gone.
UniqueFd ReceiveDescriptor(int socket) {
  DescriptorMessage message;
  if (TEMP_FAILURE_RETRY(recvmsg(socket, &message.header, 0)) != 1) return {};
  int fd = -1;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message.header)) {
    std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
  }
  return UniqueFd(fd);
}

// Its end is seen at once, even if a fork has copied the descriptor meanwhile.
struct CallSocket : SocketPair {
  ~CallSocket() { shutdown(ours.get(), SHUT_RDWR); }
};

class RelayWire final : public Wire {
 public:
  RelayWire(const fs::path& program, const std::string& address) {
    SocketPair control;
    const UniqueFd nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
    relay_ = new Process({program, "relay"}, {"WARPTUNE_ADDRESS=" + address}, control.theirs.get(),
                         nowhere.get());
    control_ = std::move(control.ours);
  }

  ~RelayWire() override {
    if (generation_ == ForkGeneration()) delete relay_;
  }

  void Call(const std::string& method, const std::string& request,
            const Listener& listener) override {
    CallSocket call;
    SendDescriptor(control_.get(), call.theirs.get());
    call.theirs = {};  // so that the relay's end shows as the end of the stream
    const int ours = call.ours.get();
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
  uint32_t generation_ = ForkGeneration();
  Process* relay_;  // owned, unless it was inherited
  UniqueFd control_;
};

// The other side. All calls share one channel to the daemon.
class Relay {
 public:
  void Serve(const UniqueFd& caller) try { Forward(caller.get()); } catch (const warptune::Error&) {
    return;  // The caller has hung up.
  }

 private:
  void Forward(int caller) {
    const Frame method = ReceiveFrame(caller), request = ReceiveFrame(caller);
    try {
      Channel().Call(method.bytes, request.bytes, [&](const std::string* message) {
        if (Readable(caller, 0)) throw Cancelled();
        if (message != nullptr) SendFrame(caller, kMessage, *message);
      });
      SendFrame(caller, kDone, "");
    } catch (const warptune::Error& error) {
      SendFrame(caller, kFailure + static_cast<uint32_t>(error.code()), error.what());
    }
  }

  // It is opened within a call, so that the caller hears of a bad address or file.
  Wire& Channel() {
    const std::lock_guard lock(mutex_);
    if (!wire_) wire_ = OpenGrpcWire(Endpoint::FromEnvironment());
    return *wire_;
  }

  std::mutex mutex_;
  std::unique_ptr<Wire> wire_;
};

}  // namespace

std::unique_ptr<Wire> OpenRelayWire(const fs::path& program, const std::string& address) {
  return std::make_unique<RelayWire>(program, address);
}

void ServeAsRelay() {
  Relay relay;
  while (UniqueFd caller = ReceiveDescriptor(Process::kChannelFd)) {
    std::thread(&Relay::Serve, &relay, std::move(caller)).detach();
  }
  _exit(0);  // Nobody is left to hear the calls that are still open.
}

}  // namespace warptune::client
