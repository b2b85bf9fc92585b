#include <sys/prctl.h>

#include <CLI/CLI.hpp>

#include "base/text.h"
#include "cli/command.h"
#include "cli/completion/completion.h"
#include "cli/interrupts.h"
#include "cli/output.h"
#include "client/transport/wire.h"
#include "tuner/worker/serve.h"

namespace warptune {
namespace {

constexpr int kExitFailed = 1;
constexpr int kExitBadInput = 2;

std::string LastName(const Parameter& parameter) { return Split(parameter.name, ",").back(); }

void Register(CLI::App& app, const Command& command) {
  CLI::App& parser = *app.add_subcommand(command.name, command.summary)->group(command.group);
  parser.footer(
      std::string(Trim(fmt::format("Example: warptune {} {}", command.name, command.example))));
  parser.allow_extras();  // so that a misspelt flag can be answered with the right one
  for (const Parameter& parameter : command.parameters) {
    if (parameter.kind == Parameter::kSwitch) {
      parser.add_flag(parameter.name)->description(parameter.help);
      continue;
    }
    CLI::Option& option = *parser.add_option(parameter.name)->description(parameter.help);
    option.type_name(parameter.value_name)->required(parameter.kind == Parameter::kRequired);
    if (parameter.kind == Parameter::kOptionalValue) option.expected(0, 1)->default_str("true");
    if (parameter.kind != Parameter::kValues) continue;
    if (option.get_positional()) option.expected(1, -1)->allow_extra_args();
    option.take_all();
  }
}

int Dispatch(const Command& command, const CLI::App& parser, const std::stop_token& interrupt) {
  std::map<std::string, std::vector<std::string>> values;
  std::vector<std::string> names;
  for (const Parameter& parameter : command.parameters) {
    const std::string& name = names.emplace_back(LastName(parameter));
    values[name] = parser.get_option(name)->results();
  }
  for (const std::string& extra : parser.remaining()) {
    if (!extra.starts_with('-')) throw InvalidInput("unexpected argument '{}'", extra);
    const std::string flag = extra.substr(0, extra.find('='));
    throw InvalidInput("unknown flag '{}'; {}", flag, Suggest(flag, names));
  }
  if (const auto address = values.find(kAddressFlag); address != values.end()) {
    for (const std::string& last : address->second) setenv("WARPTUNE_ADDRESS", last.c_str(), 1);
  }
  return command.run({std::move(values), interrupt});
}

int Run(int argc, char** argv) {
  const std::stop_token interrupt = CatchInterrupts();
  // The compilers that a killed worker leaves become this process's to reap.
  prctl(PR_SET_CHILD_SUBREAPER, 1);

  CLI::App app("warptune tunes GPU and CPU kernels, stores the winners and serves them.",
               "warptune");
  app.set_version_flag("--version", WARPTUNE_VERSION);
  app.require_subcommand(0, 1)->allow_extras()->fallthrough(false);
  const std::vector<Command> commands = AllCommands();
  for (const Command& command : commands) Register(app, command);
  app.footer("`warptune COMMAND --help` gives a command's flags, and an example.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw InvalidInput("{}", error.what());
  }

  for (const std::string& word : app.remaining()) {
    if (word.starts_with('-')) throw InvalidInput("'{}' belongs after a command", word);
    throw InvalidInput("unknown command '{}'; {}", word, Suggest(word, NamesOf(commands)));
  }
  for (const Command& command : commands) {
    const CLI::App& parser = *app.get_subcommand(command.name);
    if (parser.parsed()) return Dispatch(command, parser, interrupt);
  }
  fmt::print(stderr, "{}", app.help());
  return kExitBadInput;
}

int Complain(const std::exception& exception, bool json) {
  fmt::print(stderr, "warptune: error: {}\n", Printable(exception.what(), 8000));
  if (json) {
    const auto* detailed = dynamic_cast<const CommandError*>(&exception);
    Json object = detailed == nullptr ? Json::object() : detailed->fields;
    object["error"] = exception.what();
    PrintJson(object);
  }
  const auto* error = dynamic_cast<const Error*>(&exception);
  const bool bad_input = error != nullptr && (error->code() == Error::Code::kInvalidInput ||
                                              error->code() == Error::Code::kNotFound);
  return bad_input ? kExitBadInput : kExitFailed;
}

}  // namespace
}  // namespace warptune

// NOLINTNEXTLINE(bugprone-exception-escape): only if even printing the error fails.
int main(int argc, char** argv) {
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  if (arguments.size() == 1 && arguments[0] == "worker") warptune::ServeAsWorker();
  try {
    if (arguments.size() == 1 && arguments[0] == "relay") warptune::client::ServeAsRelay();
    if (!arguments.empty() && arguments[0] == "complete") {
      warptune::PrintCompletions(std::span(arguments).subspan(1));
      return 0;
    }
    const int status = warptune::Run(argc, argv);
    if (std::fflush(stdout) != 0) throw warptune::SystemError("write", "the output");
    return status;
  } catch (const std::exception& error) {
    return warptune::Complain(error, std::ranges::count(arguments, "--json") > 0);
  }
}
