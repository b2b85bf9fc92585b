// What a framework does: look a kernel up, fetch its code, and launch it on its own buffers.

#include "runtime/launch.h"

#include <cstdlib>

#include "runtime/backend.h"
#include "server/service.h"
#include "tests/errors.h"

namespace warptune {
namespace {

class LaunchTest : public testing::TestWithParam<const char*> {
 protected:
  static void SetUpTestSuite() {
    setenv("WARPTUNE_EMULATE", "sm_80,sm_90a", 1);
    setenv("WARPTUNE_EMULATOR", WARPTUNE_EMULATOR, 1);
  }

  void SetUp() override {
    setenv("WARPTUNE_LEASE_DIR", folder_.path().c_str(), 1);
    v1::TuneRequest tune;
    v1::Query& query = *tune.mutable_query();
    query.set_template_name(WARPTUNE_ROOT "/examples/scale");
    query.add_dimensions(300);
    query.set_device(GetParam());
    tune.set_budget(2);
    service_.Tune(tune, [](const v1::Job&) { return true; });

    v1::LookupRequest lookup;
    *lookup.mutable_query() = query;
    const v1::LookupResponse found = service_.Lookup(lookup);
    ASSERT_EQ(found.match(), v1::LookupResponse::EXACT);
    plan_ = found.plan();
    v1::GetBinaryRequest get;
    get.set_build_key(plan_.build_key());
    module_ = device_->Load(service_.GetBinary(get).binary());
  }

  TemporaryDirectory folder_;
  Service service_{Home{folder_.path(), folder_.path()}, WorkerProgram{WARPTUNE_PROGRAM}};
  std::unique_ptr<Device> device_ = OpenDevice(GetParam());
  v1::LaunchPlan plan_;
  std::unique_ptr<Module> module_;
};

TEST_P(LaunchTest, OnePlanServesOtherShapes) {
  for (const int64_t n : {1, 300, 5003}) {
    std::vector<float> x(n), y(n), expected(n);
    for (int64_t i = 0; i < n; ++i) expected[i] = -2 * (x[i] = static_cast<float>(i));
    const Allocation device_x = device_->Allocate(4 * n), device_y = device_->Allocate(4 * n);
    device_->Upload(device_x.get(), std::as_bytes(std::span(x)));

    Bindings bindings{.buffers = {{"x", device_x.get()}, {"y", device_y.get()}}};
    bindings.scope.Set("N", Value(n));
    EXPECT_ERROR(Launch(*device_, *module_, plan_, bindings), "'factor' is missing");
    bindings.scope.Set("factor", Value(-2.0));
    Launch(*device_, *module_, plan_, bindings).Enqueue();
    device_->Download(std::as_writable_bytes(std::span(y)), device_y.get());
    EXPECT_EQ(y, expected);

    bindings.buffers["x"] += 4;
    EXPECT_ERROR(Launch(*device_, *module_, plan_, bindings), "'x' is not aligned to 16 bytes");
  }
}

INSTANTIATE_TEST_SUITE_P(Backends, LaunchTest, testing::Values("cpu", "cuda:0", "cuda:1"));

}  // namespace
}  // namespace warptune
