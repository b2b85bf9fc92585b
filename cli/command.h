#pragma once

#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "base/home.h"
#include "proto/api.h"
#include "proto/endpoint.h"

namespace warptune {

struct Parameter {
  // A kOptionalValue that is given bare reads as "true".
  enum Kind { kValue, kValues, kSwitch, kRequired, kOptionalValue };

  std::string name;  // "--budget", "-o,--output", or "TEMPLATE" for a positional one
  std::string value_name;
  std::string help;
  Kind kind = kValue;
};

// What a command was called with. Parameters go by their last name. Bad values are InvalidInput.
class Invocation {
 public:
  Invocation(std::map<std::string, std::vector<std::string>> values, std::stop_token interrupt)
      : values_(std::move(values)), interrupt_(std::move(interrupt)) {}

  bool Has(const std::string& name) const { return !All(name).empty(); }
  const std::vector<std::string>& All(const std::string& name) const { return values_.at(name); }

  // Each gives an empty or zero value if the parameter is absent.
  std::string Text(const std::string& name) const;
  int64_t Integer(const std::string& name, int64_t least, int64_t most = INT32_MAX) const;
  double Seconds(const std::string& name) const;  // "30s", "500ms", "2m", "1h" or "30"

  bool json() const { return Has("--json"); }

  // Requested by Ctrl-C or SIGTERM.
  const std::stop_token& interrupt() const { return interrupt_; }

 private:
  std::map<std::string, std::vector<std::string>> values_;
  std::stop_token interrupt_;
};

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  std::vector<Parameter> parameters;
  int (*run)(const Invocation&);  // returns the exit status
  std::string group = {};         // its heading in `warptune --help`
};

Command TuneCommand();
Command LookupCommand();
Command ExplainCommand();
Command CompareCommand();
Command RetuneCommand();
Command ReportCommand();
Command CompletionCommand();
Command CompileCommand();
Command CheckCommand();
Command SpaceCommand();
Command ReplayCommand();
Command InitCommand();
Command ImportCommand();
Command ExportCommand();
Command ServeCommand();
Command StatusCommand();
Command StopCommand();
Command DevicesCommand();
Command TemplatesCommand();
Command ResultsCommand();
Command JobsCommand();
Command DoctorCommand();
Command MissesCommand();
Command SnapshotCommand();
Command SweepCommand();
std::vector<Command> FleetCommands();

inline constexpr const char* kAddressFlag = "--address";

// In the order of `warptune --help`.
std::vector<Command> AllCommands();

// The user's home. If it has moved, this says so on standard error.
Home UserHome();

// It connects at the first call, and starts no daemon.
std::unique_ptr<Api> ConnectTo(const Endpoint& endpoint);

// The daemon that was started by hand in the home, or else this environment's; null if neither
// answers.
std::unique_ptr<Api> ConnectToDaemon(const Home& home);

// The daemon at $WARPTUNE_ADDRESS if that is set; else that of ConnectToDaemon; and otherwise the
// same service in this process.
std::unique_ptr<Api> OpenApi();

}  // namespace warptune
