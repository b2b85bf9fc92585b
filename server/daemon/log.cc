#include "server/daemon/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <algorithm>

#include "base/text.h"
#include "tuner/formats/text_file.h"

namespace warptune {
namespace {

constexpr size_t kMaxLoggedBytes = 1000;

std::string Spell(std::string_view text) { return Quoted(Printable(text, kMaxLoggedBytes)); }
std::string Spell(int64_t number) { return std::to_string(number); }
std::string Spell(double number) { return fmt::format("{:.6g}", number); }

}  // namespace

Log::Log(const LogConfig& config)
    : json_(config.json),
      logger_(std::make_shared<spdlog::logger>(
          "warptune", std::make_shared<spdlog::sinks::stderr_color_sink_mt>())) {
  logger_->set_level(spdlog::level::from_str(config.level));
  if (json_) {
    const std::string pid = config.with_pid ? R"("pid":%P,)" : "";
    logger_->set_pattern(
        R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ",)" + pid + R"("level":"%l","message":%v})",
        spdlog::pattern_time_type::utc);
  } else if (config.with_pid) {
    logger_->set_pattern("[%Y-%m-%d %H:%M:%S.%e] [%n %P] [%l] %v");
  }
}

void Log::Write(Level level, std::string_view message, const std::vector<Field>& fields) {
  constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::debug, spdlog::level::info,
                                                   spdlog::level::warn, spdlog::level::err};
  if (!logger_->should_log(kLevels[level])) return;
  std::string line = json_ ? Spell(message) : Printable(message);
  std::ranges::replace(line, '\n', ' ');
  for (const auto& [name, value] : fields) {
    line += json_ ? fmt::format(",\"{}\":", name) : fmt::format(" {}=", name);
    line += std::visit([](auto each) { return Spell(each); }, value);
  }
  logger_->log(kLevels[level], spdlog::string_view_t(line));
}

void Log::WarnSparingly(std::string_view message, const std::vector<Field>& fields) {
  if (warnings_.Allow("")) Write(kWarning, message, fields);
}

}  // namespace warptune
