#include "server/pages/ceiling_store.h"

#include "db/fact_row.h"
#include "runtime/device.h"
#include "server/build_system.h"
#include "server/pages/page_json.h"
#include "server/survey_json.h"

namespace warptune::pages {

std::optional<Survey> CeilingStore::Find(const std::string& device_key,
                                         const std::string& toolchain) const {
  return ReadSurvey(SurveyPath(home_.state, device_key, toolchain));
}

bool CeilingStore::TryToMeasure(const v1::Device& device, bool disturbed,
                                const std::stop_token& stop) const try {
  const fs::path path = SurveyPath(home_.state, DeviceKey(device), device.toolchain());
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

}  // namespace warptune::pages
