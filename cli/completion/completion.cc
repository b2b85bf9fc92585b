#include "cli/completion/completion.h"

#include <algorithm>

#include "base/text.h"
#include "cli/query.h"
#include "server/catalog.h"
#include "server/daemon/config.h"
#include "tuner/build/host.h"

namespace warptune {
namespace {

using Words = std::vector<std::string>;

bool IsFlag(const Parameter& parameter) { return parameter.name.starts_with('-'); }

const Parameter* FindFlag(const Command& command, const std::string& word) {
  const auto found = std::ranges::find_if(command.parameters, [&](const Parameter& each) {
    return IsFlag(each) && std::ranges::count(Split(each.name, ","), word) > 0;
  });
  return found == command.parameters.end() ? nullptr : &*found;
}

// A command's arguments, as far as they have been typed.
struct TypedLine {
  TypedLine(const Command& typed, std::span<const std::string_view> words) : command(typed) {
    for (const std::string_view word : words) {
      if (!word.starts_with('-')) {
        if (awaited == nullptr) positionals.emplace_back(word);
        awaited = nullptr;
      } else {
        awaited = FindFlag(command, std::string(word));
        if (awaited != nullptr && awaited->kind == Parameter::kSwitch) awaited = nullptr;
      }
    }
  }

  const Parameter* NextPositional() const {
    const auto first = std::ranges::find_if_not(command.parameters, IsFlag);
    if (first == command.parameters.end()) return nullptr;
    return positionals.empty() || first->kind == Parameter::kValues ? &*first : nullptr;
  }

  const Command& command;
  Words positionals;
  const Parameter* awaited = nullptr;  // the flag whose value comes next
};

// The dtypes, kernels or options of the template on the line.
Words FromTemplate(const std::string& flag, const TypedLine& line, const std::string& typed) {
  if (line.positionals.empty()) return {};
  v1::Query query;
  query.set_template_name(TemplateArgument(line.positionals.front()));
  const std::shared_ptr<const Template> source = LoadLocally(query);
  if (flag == "--dtype") return source->dtypes;
  if (flag == "--kernel") return NamesOf(source->kernels);
  Words words;
  for (const OptionSpec& option : source->options) {
    const std::string start = option.name + "=";
    if (!typed.starts_with(start)) {
      words.push_back(start);
      continue;
    }
    for (const Value& value : option.values) words.push_back(start + value.Text());
  }
  return words;
}

Words ValuesOf(const Parameter& parameter, const TypedLine& line, const std::string& typed) {
  const std::string& name = parameter.name;
  if (name == "TEMPLATE" || name == "--template") {
    return Catalog(DaemonConfig::Read(Home::Locate()).templates).Names();
  }
  if (name == "--dtype" || name == "--kernel" || name == "--option") {
    return FromTemplate(name, line, typed);
  }
  if (name == "--device") {
    Words ids;
    for (const v1::Device& device : Host().Devices()) ids.push_back(device.id());
    return ids;
  }
  if (name == "--arch" && line.command.name == "check") return {"sm_75", "sm_80", "sm_90a"};
  if (name == "--arch") {
    Words archs = GpuArchs();
    archs.insert(archs.end(), {"native", "x86-64-v3", "x86-64-v4"});
    return archs;
  }
  if (parameter.value_name == "ROLE") return {"none", "read", "tune", "admin"};
  const std::map<std::string, Words> fixed = {
      {"SHELL", {"bash", "zsh", "fish"}},
      {"--cache", {"cold", "warm"}},
      {"--strategy", {"auto", "exhaustive", "random"}},
      {"--format", {"native", "t4", "csv"}},
      {"--misses", {"off", "record", "idle", "always"}},
      {"--log-format", {"text", "json"}},
      {"--log-level", {"debug", "info", "warning", "error"}},
  };
  return fixed.contains(name) ? fixed.at(name) : Words();
}

bool TakesPath(const Parameter& parameter) {
  const std::string& kind = IsFlag(parameter) ? parameter.value_name : parameter.name;
  return kind == "FILE" || kind == "FOLDER" || kind == "PATH" || kind == "TEMPLATE";
}

void OfferWord(const std::string& typed, const std::string& word, const std::string& help = "") {
  // A template's text must not be able to add a line or a field.
  if (!word.starts_with(typed) || word.find_first_of("\t\n") != std::string::npos) return;
  fmt::print("{}{}{}\n", Printable(word), help.empty() ? "" : "\t", help);
}

// `lead` is "--flag=" if the value is in the flag's own word.
void OfferValues(const Parameter& parameter, const TypedLine& line, const std::string& lead,
                 const std::string& typed) {
  if (TakesPath(parameter)) fmt::print(":files\n");
  for (const std::string& value : ValuesOf(parameter, line, typed))
    OfferWord(lead + typed, lead + value);
}

void OfferArguments(const TypedLine& line, const std::string& typed) {
  const bool starts_flag = typed.starts_with('-');
  if (const size_t equals = typed.find('='); starts_flag && equals != std::string::npos) {
    const Parameter* flag = FindFlag(line.command, typed.substr(0, equals));
    if (flag == nullptr || flag->kind == Parameter::kSwitch) return;
    return OfferValues(*flag, line, typed.substr(0, equals + 1), typed.substr(equals + 1));
  }
  const Parameter* next = line.awaited != nullptr ? line.awaited : line.NextPositional();
  if (next != nullptr && !starts_flag) return OfferValues(*next, line, "", typed);
  for (const Parameter& each : line.command.parameters) {
    if (IsFlag(each)) OfferWord(typed, Split(each.name, ",").back(), each.help);
  }
  OfferWord(typed, "--help", "List the flags, with an example");
}

}  // namespace

void PrintCompletions(std::span<const std::string_view> words) try {
  const std::string typed(words.empty() ? "" : words.back());
  for (const Command& command : AllCommands()) {
    if (words.size() <= 1) {
      OfferWord(typed, command.name, command.summary);
    } else if (command.name == words.front()) {
      OfferArguments({command, words.subspan(1, words.size() - 2)}, typed);
    }
  }
  if (words.size() > 1 || !typed.starts_with('-')) return;
  for (const char* flag : {"--help", "--version"}) OfferWord(typed, flag);
} catch (const Error&) {
  return;  // Half a command line is often wrong.
}

}  // namespace warptune
