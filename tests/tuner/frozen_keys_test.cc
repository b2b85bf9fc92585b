#include <gtest/gtest.h>

#include "tuner/manifest/template.h"

namespace warptune {
namespace {

// A new key makes users' stored winners stale. So a key may change with the rules of verification,
// but not with the way that manifests are read.
TEST(FrozenKeys, StayWhileTheManifestDoes) {
  Template frozen = LoadTemplate(WARPTUNE_ROOT "/tests/data/frozen");
  const auto key_of = [&](Kernel kernel) {
    // Every kernel includes the prelude, which is not frozen.
    kernel.sources = std::make_shared<const Snapshot>(Snapshot{.digest = "frozen"});
    return KernelKey(frozen, kernel);
  };
  frozen.reference.key.clear();
  frozen.reference.key = key_of(frozen.reference);
  EXPECT_EQ(key_of(frozen.kernels.at(0)), "db8c36e59971378e33324ffd07842243");
}

}  // namespace
}  // namespace warptune
