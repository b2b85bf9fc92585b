#pragma once

#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>

#include "warptune/client.h"

#define EXPECT_REFUSED(statement, error_code, text)                         \
  EXPECT_THAT([&] { statement; },                                           \
              testing::Throws<Error>(testing::AllOf(                        \
                  testing::Property(&Error::code, Error::Code::error_code), \
                  testing::Property(&std::exception::what, testing::HasSubstr(text)))))

namespace warptune::client {

inline std::string Required(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr) throw std::runtime_error(std::string(variable) + " must be set");
  return value;
}

inline std::string TestTemplate(const std::string& name) {
  return Required("WARPTUNE_TEST_DATA") + "/" + name;
}

// Of the one daemon that this test's home has had.
inline std::string SocketPath() {
  for (const auto& file : std::filesystem::directory_iterator(Required("WARPTUNE_HOME"))) {
    if (file.path().extension() == ".sock") return file.path();
  }
  return "";
}

// Of the daemon of this test's home; 0 if none listens.
inline pid_t DaemonPid() {
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_un address{.sun_family = AF_UNIX};
  SocketPath().copy(address.sun_path, sizeof address.sun_path - 1);
  ucred peer{};
  socklen_t size = sizeof peer;
  if (connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) {
    getsockopt(probe, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  }
  close(probe);
  return peer.pid;
}

template <class Condition>
bool Eventually(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(90);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

inline void KillDaemon() {
  const pid_t pid = DaemonPid();
  ASSERT_GT(pid, 0);
  kill(pid, SIGKILL);
  ASSERT_TRUE(Eventually([] { return DaemonPid() == 0; }));
}

// Runs `body` in a forked child, which ends as a program would.
inline pid_t InChild(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(120);
  try {
    body();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  std::exit(testing::Test::HasFailure() ? 1 : 0);
}

inline void ExpectSuccess(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

// A dense tensor on the CPU that holds 0, 1, 2…
struct Host {
  explicit Host(Dims dims) : dims(dims) {
    values.resize(std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies()));
    std::iota(values.begin(), values.end(), 0.0F);
  }

  Tensor tensor() const { return {values.data(), DType::kF32, {}, dims}; }

  Dims dims;
  std::vector<float> values;
};

// Runs a call with the workspace that it needs, on the CPU.
inline Call RunOnCpu(const Kernel& kernel, Arguments arguments) {
  const Call call = kernel.Prepare(arguments);
  std::vector<std::byte> bytes(call.workspace_bytes() + 256, std::byte{0xff});
  const size_t padding = -reinterpret_cast<uintptr_t>(bytes.data()) % 256;
  call.Launch(arguments, {.workspace = std::span(bytes).subspan(padding)});
  return call;
}

// What the template `affine` makes of a Host, by default.
inline std::vector<float> Affine(size_t count, float factor = 2) {
  std::vector<float> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = factor * static_cast<float>(i) + 1;
  return values;
}

// Runs `affine` at this shape, and throws unless the answer is right.
inline Choice CheckedAffine(const Kernel& kernel, int64_t m, int64_t n) {
  const Host x({m, n}), y({m, n});
  const Call call = RunOnCpu(kernel, {y.tensor(), x.tensor()});
  if (y.values != Affine(m * n)) throw std::runtime_error("affine gave a wrong answer");
  return call.choice();
}

inline Problem AffineProblem(int64_t m, int64_t n, Device device = {}) {
  return {.template_name = TestTemplate("affine"), .shape = {{"M", m}, {"N", n}}, .device = device};
}

inline bool IsUndelayed(const Choice& choice) {
  return std::get<int64_t>(choice.config.at("DELAY")) == 0;
}

}  // namespace warptune::client
