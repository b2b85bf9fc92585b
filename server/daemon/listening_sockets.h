#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace warptune {

// The sockets that listen on one address. None of them blocks.
struct ListeningSockets {
  // On each address that the host has, or on all of this machine's if it is empty. Port 0 is any
  // free one. Gives no sockets if the host is not this machine, or the port is taken.
  static ListeningSockets OnTcp(const std::string& host, int port);

  // Replaces a socket that is there, but no other file. Throws Failed.
  static ListeningSockets OnPath(const fs::path& path, fs::perms mode);

  std::vector<UniqueFd> sockets;
  int port = 0;  // the real one
};

}  // namespace warptune
