#pragma once

#include <google/protobuf/message_lite.h>

#include <string>

namespace warptune {

// Messages on a stream socket, each after its length.

// False if the peer has gone.
bool SendMessage(int socket, const google::protobuf::MessageLite& message);

class MessageReader {
 public:
  enum class Status { kPartial, kComplete, kClosed };

  // Reads once, which blocks unless the socket is readable. Nonsense counts as a closed socket.
  Status Read(int socket, google::protobuf::MessageLite& message);

 private:
  std::string received_;
};

}  // namespace warptune
