#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace warptune {

// Each may do all that those before it may.
enum class Role { kNone, kRead, kTune, kAdmin };

inline const std::vector<std::string> kRoleNames = {"none", "read", "tune", "admin"};

inline const std::string& NameOf(Role role) { return kRoleNames[static_cast<size_t>(role)]; }

// What a call takes up for as long as it lasts, beyond a thread.
enum class Hold { kNothing, kJob, kStream };

struct Method {
  std::string_view name;
  Role role;  // the least that may call it. What a request asks for can need more.
  Hold hold = Hold::kNothing;
  bool logged = false;
  bool is_use = true;  // it keeps an idle daemon running, as only looking at the daemon must not
};

std::span<const Method> AllMethods();

// Null if it has been given no role, and so is refused to everyone.
const Method* FindMethod(std::string_view name);

}  // namespace warptune
