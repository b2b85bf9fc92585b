#pragma once

#include <memory>
#include <string>

#include "base/files.h"

namespace grpc {
class Channel;
}

namespace warptune {

// Where a daemon is, and how to prove oneself to it. TCP is TLS unless `plaintext` is set.
struct Endpoint {
  std::string address;  // HOST:PORT, unix:PATH, or a socket's absolute path
  fs::path ca_file;     // who may have signed the daemon's certificate; if empty, the system's
  fs::path cert_file;   // a client certificate, with its key
  fs::path key_file;
  fs::path token_file;
  std::string token;  // instead of `token_file`
  bool plaintext = false;

  // From WARPTUNE_ADDRESS, WARPTUNE_CA_FILE, WARPTUNE_CERT_FILE, WARPTUNE_KEY_FILE,
  // WARPTUNE_TOKEN_FILE, WARPTUNE_TOKEN and WARPTUNE_PLAINTEXT. The address may be empty.
  static Endpoint FromEnvironment();

  bool is_unix() const { return address.starts_with('/') || address.starts_with("unix:"); }
};

// A channel with a connection of its own, on which every call carries the token. It connects at
// the first call, notices a silent peer within a minute, and tries again at least every 2 s.
// Throws InvalidInput for a bad address or file.
std::shared_ptr<grpc::Channel> OpenChannel(const Endpoint& endpoint);

// Throws InvalidInput unless this is HOST:PORT or [IPV6]:PORT. Gives the host.
std::string HostOf(const std::string& address);

// The same, but gives the port.
int PortOf(const std::string& address);

// The contents of a certificate or key file. Throws InvalidInput if it is not PEM.
std::string ReadPem(const fs::path& path);

// Whether it can travel in a header: printable ASCII, without spaces.
bool IsToken(std::string_view text);

// The one word that the file holds. Throws InvalidInput, which never quotes the file.
std::string ReadToken(const fs::path& path);

}  // namespace warptune
