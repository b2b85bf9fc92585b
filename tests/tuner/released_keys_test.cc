#include <gtest/gtest.h>

#include <algorithm>

#include "tuner/manifest/template.h"

namespace warptune {
namespace {

// A new key makes users' stored winners siblings. So change these only with the kernels themselves,
// or with a header that they include, and not with the way that manifests are read.
TEST(ReleasedKeys, StayWhileTheSourcesDo) {
  const auto key_of = [](const std::string& name, const std::string& kernel) {
    const Template source = LoadTemplate(name);
    return std::ranges::find(source.kernels, kernel, &Kernel::name)->key;
  };
  EXPECT_EQ(key_of("gemm", "hopper"), "be4a684318b4daf25153c3e845ed5c6e");
  EXPECT_EQ(key_of("gemm", "cpu_packed"), "b94020cf30866d7c6eec173f09d75636");
  EXPECT_EQ(key_of(WARPTUNE_ROOT "/examples/scale", "portable"),
            "4d4886c6c349f15bdd6e62c5fb4fc8bf");
}

}  // namespace
}  // namespace warptune
