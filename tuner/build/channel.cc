#include "tuner/build/channel.h"

#include <unistd.h>

#include <cstring>

#include "base/socket.h"

namespace warptune {

bool SendMessage(int socket, const google::protobuf::MessageLite& message) {
  const auto length = static_cast<uint32_t>(message.ByteSizeLong());
  std::string frame(reinterpret_cast<const char*>(&length), sizeof length);
  std::ignore = message.AppendToString(&frame);
  return SendAll(socket, frame);
}

MessageReader::Status MessageReader::Read(int socket, google::protobuf::MessageLite& message) {
  char chunk[1 << 16];
  const ssize_t count = TEMP_FAILURE_RETRY(read(socket, chunk, sizeof chunk));
  if (count <= 0) return Status::kClosed;
  received_.append(chunk, count);

  uint32_t length = 0;
  if (received_.size() < sizeof length) return Status::kPartial;
  std::memcpy(&length, received_.data(), sizeof length);
  if (length > INT32_MAX) return Status::kClosed;
  if (received_.size() < sizeof length + length) return Status::kPartial;
  const bool parsed = message.ParseFromArray(&received_[sizeof length], static_cast<int>(length));
  received_.clear();
  return parsed ? Status::kComplete : Status::kClosed;
}

}  // namespace warptune
