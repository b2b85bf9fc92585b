#include "server/pages/ceiling_store.h"

#include "base/digest.h"
#include "db/fact_row.h"
#include "runtime/device.h"
#include "server/build_system.h"
#include "server/pages/survey_json.h"

namespace warptune::pages {

std::optional<Survey> CeilingStore::Find(const std::string& device_key,
                                         const std::string& toolchain) const try {
  const std::optional<std::string> text = ReadFile(PathOf(device_key, toolchain));
  if (!text) return std::nullopt;
  return Json::parse(*text).get<Survey>();
} catch (const Json::exception&) {
  return std::nullopt;
}

bool CeilingStore::TryToMeasure(const v1::Device& device, bool disturbed,
                                const std::stop_token& stop) const try {
  const fs::path path = PathOf(DeviceKey(device), device.toolchain());
  CreateDirectories(path.parent_path());
  BuildSystem build_system(home_);
  const auto give_up = [] { throw Exhausted("the device is taken"); };
  const Survey survey{MeasureCeilings(device, build_system.pool, give_up, stop), device.toolchain(),
                      NowUnixMs(), disturbed};
  ReplaceFile(path, Serialize(survey));
  return true;
} catch (const Error& error) {
  if (error.code() != Error::Code::kExhausted) throw;
  return false;
}

fs::path CeilingStore::PathOf(const std::string& device_key, const std::string& toolchain) const {
  const std::string key =
      KeyBuilder().Add("device", device_key).Add("toolchain", toolchain).Finish();
  return home_.state / "ceilings" / (key + ".json");
}

}  // namespace warptune::pages
