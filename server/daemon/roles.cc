#include "server/daemon/roles.h"

#include <algorithm>

namespace warptune {
namespace {

constexpr Method kMethods[] = {
    {"Lookup", Role::kRead},
    {"LookupBatch", Role::kRead},
    {"Explain", Role::kRead},
    {"Watch", Role::kRead, Hold::kStream},
    {"Describe", Role::kRead},
    {"GetBinary", Role::kRead},
    {.name = "ListJobs", .role = Role::kRead, .is_use = false},
    {"ListDevices", Role::kRead},
    {"ListTemplates", Role::kRead},
    {"ListResults", Role::kRead},
    {"ListMisses", Role::kRead},
    {.name = "Tune", .role = Role::kTune, .hold = Hold::kJob, .logged = true},
    {"Tell", Role::kTune},
    {.name = "CancelJob", .role = Role::kTune, .logged = true},
    {"Pull", Role::kRead},
    {"Push", Role::kTune},  // The revocations and prunes in it need kAdmin.
    {.name = "GetStatus", .role = Role::kRead, .is_use = false},
    {.name = "Diagnose", .role = Role::kRead, .is_use = false},
    {.name = "Stop", .role = Role::kAdmin, .logged = true, .is_use = false},
};

}  // namespace

std::span<const Method> AllMethods() { return kMethods; }

const Method* FindMethod(std::string_view name) {
  const Method* found = std::ranges::find(kMethods, name, &Method::name);
  return found == std::end(kMethods) ? nullptr : found;
}

}  // namespace warptune
