#pragma once

#include <chrono>
#include <memory>

#include "server/catalog.h"
#include "server/daemon/activity.h"
#include "server/daemon/keyring.h"
#include "server/daemon/log.h"
#include "server/daemon/metrics.h"

namespace warptune {

class Control;
class Hub;
class Service;

// What all listeners share. It must outlive them.
struct DaemonParts {
  Service& service;
  Hub& hub;
  Catalog& catalog;
  const DaemonConfig& config;
  const Keyring& keyring;
  Log& log;
  Metrics& metrics;
  Activity& activity;
  Control& control;
};

// One address, with threads and limits of its own. It serves until it is destroyed.
class RpcListener {
 public:
  // Whoever can open the socket, whose permissions are `mode`, is `caller`. Throws Failed.
  static std::unique_ptr<RpcListener> OnSocket(const DaemonParts& parts, const fs::path& path,
                                               fs::perms mode, Caller caller);

  // Each caller has to prove who it is. Throws Failed.
  static std::unique_ptr<RpcListener> OnTcp(const DaemonParts& parts);

  virtual ~RpcListener() = default;

  virtual const std::string& address() const = 0;  // with the real port
  virtual int streams() const = 0;

  // Refuses new calls, and cancels those that have not ended by the deadline.
  virtual void Shutdown(std::chrono::system_clock::time_point deadline) = 0;
};

// While it lasts, gRPC's own messages go to the log. There can be one at a time.
class GrpcLogCapture {
 public:
  explicit GrpcLogCapture(Log& log);
  GrpcLogCapture(const GrpcLogCapture&) = delete;
  ~GrpcLogCapture();
};

}  // namespace warptune
