#include "cli/command.h"

namespace warptune {
namespace {

// For a command that can work through any daemon.
Command Addressable(Command command) {
  command.parameters.push_back(
      {kAddressFlag, "ADDRESS", "Use the daemon at HOST:PORT or unix:PATH"});
  return command;
}

}  // namespace

std::vector<Command> AllCommands() {
  std::vector<Command> commands = {
      Addressable(TuneCommand()),
      Addressable(LookupCommand()),
      Addressable(ExplainCommand()),
      Addressable(SweepCommand()),
      Addressable(RetuneCommand()),
      Addressable(CompareCommand()),
      ReportCommand(),
      Addressable(SnapshotCommand()),
      InitCommand(),
      CompileCommand(),
      CheckCommand(),
      SpaceCommand(),
      ReplayCommand(),
      ServeCommand(),
      Addressable(StatusCommand()),
      Addressable(StopCommand()),
      Addressable(DevicesCommand()),
      Addressable(TemplatesCommand()),
      Addressable(ResultsCommand()),
      Addressable(MissesCommand()),
      Addressable(JobsCommand()),
      Addressable(DoctorCommand()),
      ImportCommand(),
      ExportCommand(),
  };
  for (Command& command : FleetCommands()) commands.push_back(std::move(command));
  commands.push_back(CompletionCommand());
  for (Command& command : commands) {
    command.parameters.push_back({"--json", "", "Print one JSON object", Parameter::kSwitch});
  }
  return commands;
}

}  // namespace warptune
