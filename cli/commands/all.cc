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
  std::vector<Command> commands;
  const auto add = [&](const std::string& group, std::vector<Command> members) {
    for (Command& command : members) {
      command.group = group;
      command.parameters.push_back({"--json", "", "Print one JSON object", Parameter::kSwitch});
      commands.push_back(std::move(command));
    }
  };
  add("Everyday",
      {Addressable(TuneCommand()), Addressable(LookupCommand()), Addressable(ExplainCommand()),
       Addressable(ResultsCommand()), ReportCommand(), Addressable(DoctorCommand())});
  add("Writing a kernel", {InitCommand(), CheckCommand(), CompileCommand(), SpaceCommand()});
  add("Many problems",
      {Addressable(SweepCommand()), Addressable(MissesCommand()), Addressable(RetuneCommand()),
       Addressable(CompareCommand()), ReplayCommand()});
  add("Serving", {ServeCommand(), Addressable(StatusCommand()), Addressable(JobsCommand()),
                  Addressable(StopCommand()), Addressable(SnapshotCommand())});
  const std::string sharing = "Sharing and keeping results";
  add(sharing, {ExportCommand(), ImportCommand()});
  add(sharing, FleetCommands());
  add("This host",
      {Addressable(DevicesCommand()), Addressable(TemplatesCommand()), CompletionCommand()});
  return commands;
}

}  // namespace warptune
