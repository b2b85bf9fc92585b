#include "cli/completion/completion.h"

#include "cli/command.h"
#include "cli/output.h"
#include "expr/setting.h"

namespace warptune {
namespace {

int RunCompletion(const Invocation& call) {
  const std::vector<std::string> shells = {"bash", "zsh", "fish"};
  const std::string& shell = shells[FindName("shell", call.Text("SHELL"), shells)];
  if (call.json()) {
    PrintJson({{"shell", shell}, {"script", CompletionScript(shell)}});
  } else {
    fmt::print("{}", CompletionScript(shell));
  }
  return 0;
}

}  // namespace

Command CompletionCommand() {
  return {"completion",
          "Print the script by which a shell completes these commands",
          "bash > ~/.local/share/bash-completion/completions/warptune",
          {{"SHELL", "", "bash, zsh or fish", Parameter::kRequired}},
          RunCompletion};
}

}  // namespace warptune
