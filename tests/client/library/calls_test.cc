#include <filesystem>
#include <random>

#include "tests/client/library/support.h"

namespace warptune::client {
namespace {

using testing::ElementsAre;

class Calls : public testing::Test {
 protected:
  Client client_;
  Kernel affine_ = client_.Open(TestTemplate("affine"));
  Host x_{{3, 8}}, y_{{3, 8}};
};

TEST_F(Calls, ParametersLeaveOutWhatTensorsTell) {
  std::vector<std::string> names;
  for (const Parameter& each : affine_.parameters())
    names.push_back(each.name + (each.optional ? "?" : ""));
  EXPECT_THAT(names, ElementsAre("y", "x", "bias?", "factor?", "shift?"));
}

TEST_F(Calls, OutputsAreKnownBeforeTheLaunch) {
  const Host x({2, 3, 8}), y({2, 3, 8});
  const Call call = affine_.Prepare({{}, x.tensor()});
  const Inference& inferred = call.inference();
  EXPECT_EQ(inferred.problem.shape,
            (std::map<std::string, int64_t>{{"M", 6}, {"N", 8}, {"SHIFT", 1}}));
  EXPECT_EQ(inferred.outputs[0]->dims, x.dims);
  EXPECT_EQ(inferred.outputs[0]->strides, (Dims{24, 8, 1}));
  EXPECT_EQ(inferred.sources[0][1].parameter, 1);
  EXPECT_EQ(inferred.sources[0][1].axis, 1);
  EXPECT_FALSE(inferred.outputs[1]);
  EXPECT_EQ(call.choice().match, Match::kDefault);
  EXPECT_REFUSED(call.Launch({{}, x.tensor()}), kInvalidInput, "'y' is missing");
  call.Launch({y.tensor(), x.tensor()});
  EXPECT_EQ(y.values, Affine(48));
}

TEST_F(Calls, AddressesAndFreeScalarsChangeBetweenLaunches) {
  const Call call = affine_.Prepare({y_.tensor(), x_.tensor(), {}, 1.0});
  for (const float factor : {-3.0F, 0.5F}) {
    const Host x({3, 8}), y({3, 8});
    ASSERT_TRUE(affine_.Cached({y.tensor(), x.tensor(), {}, factor}));
    call.Launch({y.tensor(), x.tensor(), {}, factor});
    EXPECT_EQ(y.values, Affine(24, factor));
  }
}

TEST_F(Calls, AnOptionalTensorTurnsOnItsOptionAndAScalarSetsADimension) {
  const Host bias({8});
  const Call call = RunOnCpu(affine_, {y_.tensor(), x_.tensor(), bias.tensor(), 1, 100});
  EXPECT_EQ(y_.values[13], 13 + 5 + 100);
  EXPECT_EQ(call.inference().problem.options.at("bias"), "true");
  EXPECT_EQ(call.inference().problem.shape.at("SHIFT"), 100);
  EXPECT_FALSE(affine_.Cached({y_.tensor(), x_.tensor(), bias.tensor(), 1, 101}));
  EXPECT_REFUSED(call.Launch({y_.tensor(), x_.tensor(), bias.tensor(), 1, 101}), kInvalidInput,
                 "sizes depend on 'shift'");
  const Kernel without = client_.Open(TestTemplate("affine"), {.options = {{"bias", "no"}}});
  EXPECT_REFUSED(without.Prepare({{}, x_.tensor(), bias.tensor()}), kInvalidInput,
                 "'bias' is not used");
}

// The picky kernel is wrong outside its guards, so each of these views has to get a legal one.
TEST_F(Calls, AnyViewGivesTheRightAnswer) {
  std::mt19937 random(6);
  const auto pick = [&](std::vector<int64_t> values) { return values[random() % values.size()]; };
  const Host storage({4000});
  std::set<std::string> kernels;
  for (int round = 0; round < 60; ++round) {
    const int64_t m = pick({1, 2, 7}), n = pick({1, 4, 6, 12}), offset = pick({0, 0, 1, 4});
    const int64_t pitch = pick({0, 1, n, 40}), step = pick({0, 1, 1, 1, 9}),
                  y_pitch = n + pick({0, 3});
    const int64_t x_rows = pick({m, m, 1});
    const Tensor x{&storage.values[offset], DType::kF32, {}, {x_rows, n}, {pitch, step}};
    std::vector<float> got(m * y_pitch, -1), expected = got;
    const Tensor y{got.data(), DType::kF32, {}, {m, n}, {y_pitch, 1}};
    if (round % 2 == 0) affine_.PrepareBest({y, x});  // The others may be provisional.
    kernels.insert(RunOnCpu(affine_, {y, x}).choice().kernel);
    for (int64_t i = 0; i < m * n; ++i) {
      expected[i / n * y_pitch + i % n] = 2 * (offset + i / n % x_rows * pitch + i % n * step) + 1;
    }
    ASSERT_EQ(got, expected) << "in round " << round;
  }
  EXPECT_THAT(kernels, ElementsAre("general", "picky"));
}

TEST_F(Calls, WhatWouldComputeGarbageIsRefused) {
  const Tensor x = x_.tensor(), y = y_.tensor();
  const auto with = [](Tensor tensor, const auto& change) { return change(tensor), tensor; };
  const auto prepare = [&](const Tensor& out, const Tensor& in) { affine_.Prepare({out, in}); };
  const Tensor f64 = with(x, [](Tensor& t) { t.dtype = DType::kF64; });
  const Tensor i8 = with(x, [](Tensor& t) { t.dtype = DType::kI8; });
  const Tensor elsewhere = with(x, [](Tensor& t) { t.device = {Backend::kCuda, 0}; });
  const Tensor short_rows = with(x, [](Tensor& t) { t.dims = {3, 4}; });
  const Tensor columns = with(y, [](Tensor& t) { t.strides = {1, 3}; });
  const Tensor repeated = with(y, [](Tensor& t) { t.strides = {0, 1}; });
  const Tensor backwards = with(x, [](Tensor& t) { t.strides = {-8, 1}; });
  const Tensor odd = with(x, [](Tensor& t) { t.data = static_cast<const char*>(t.data) + 1; });
  const Tensor next = with(x, [](Tensor& t) { t.data = static_cast<const char*>(t.data) + 4; });
  const Tensor negative = with(x, [](Tensor& t) { t.dims = {-3, 8}; });
  const Tensor null = with(x, [](Tensor& t) { t.data = nullptr; });

  EXPECT_REFUSED(prepare(y, f64), kInvalidInput, "'x' is f64, and must be f32");
  EXPECT_REFUSED(affine_.Prepare({{}, i8}), kInvalidInput, "affine takes f32, f64, not i8");
  EXPECT_REFUSED(prepare(y, elsewhere), kInvalidInput, "not on cpu and cuda:0");
  EXPECT_REFUSED(prepare(y, short_rows), kInvalidInput, "'y' is [3, 8], and must be [M=3, N=4]");
  EXPECT_REFUSED(prepare(columns, x), kLayout, "'y' has the strides [1, 3]");
  EXPECT_REFUSED(prepare(repeated, x), kLayout, "would share memory");
  EXPECT_REFUSED(prepare(y, backwards), kLayout, "negative stride");
  EXPECT_REFUSED(prepare(y, odd), kLayout, "'x' is not aligned");
  EXPECT_REFUSED(prepare(y, negative), kInvalidInput, "not the sizes of a tensor");
  EXPECT_REFUSED(affine_.Prepare({y}), kInvalidInput, "'x' is missing");
  EXPECT_REFUSED(affine_.Prepare({y, 2.0}), kInvalidInput, "'x' must be a tensor");
  EXPECT_REFUSED(affine_.Prepare({y, x, {}, 1, 1.5}), kInvalidInput, "'shift'");
  EXPECT_REFUSED(affine_.Prepare({y, x, {}, 1, 1, 1}), kInvalidInput, "not 6 arguments");
  EXPECT_REFUSED(client_.Open("gem"), kInvalidInput, "gemm");

  const Call call = affine_.Prepare({y, x});
  EXPECT_REFUSED(call.Launch({y, f64}), kInvalidInput, "prepared for f32[3, 8] on cpu");
  EXPECT_REFUSED(call.Launch({y, elsewhere}), kInvalidInput, "on cuda:0");
  EXPECT_REFUSED(call.Launch({columns, x}), kLayout, "other strides");
  EXPECT_REFUSED(call.Launch({y, next}), kLayout, "not aligned to 16 bytes");
  EXPECT_REFUSED(call.Launch({y, null}), kInvalidInput, "'x' has no memory");
  EXPECT_REFUSED(call.Launch({x, x}), kInvalidInput, "the output 'y' overlaps 'x'");
  EXPECT_EQ(y_.values, x_.values);
}

TEST_F(Calls, EmptyTensorsNeedNoKernel) {
  const Host x({0, 8}), y({0, 8});
  EXPECT_EQ(affine_.Prepare({{}, x.tensor()}).inference().outputs[0]->dims, x.dims);
  EXPECT_EQ(RunOnCpu(affine_, {y.tensor(), x.tensor()}).choice().kernel, "");
}

TEST_F(Calls, TheCallerSuppliesTheWorkspace) {
  const Kernel sums = client_.Open(TestTemplate("row_sums"));
  const Host y({6});
  const Tensor out = {y.values.data(), DType::kF32, {}, {3}, {2}};
  EXPECT_EQ(sums.Infer({{}, x_.tensor()}).outputs[0]->strides, out.strides);
  const Call call = RunOnCpu(sums, {out, x_.tensor()});
  EXPECT_THAT(y.values, ElementsAre(28, 1, 92, 3, 156, 5));
  EXPECT_REFUSED(call.Launch({out, x_.tensor()}), kInvalidInput, "a workspace of 12 bytes");
}

TEST_F(Calls, GemmTakesLeadingAxesAndATransposedWeight) {
  const Kernel gemm = client_.Open("gemm");
  const Host a({2, 3, 4}), w({5, 4}), c({2, 3, 5});
  const Tensor transposed{w.values.data(), DType::kF32, {}, {4, 5}, {1, 4}};
  EXPECT_EQ(gemm.Infer({{}, a.tensor(), transposed}).outputs[0]->dims, c.dims);
  const Call call = RunOnCpu(gemm, {c.tensor(), a.tensor(), transposed});
  EXPECT_EQ(call.inference().problem.options.at("layout"), "nt");
  for (int i = 0; i < 30; ++i) {
    const float *row = &a.values[i / 5 * 4], *column = &w.values[i % 5 * 4];
    EXPECT_EQ(c.values[i], std::inner_product(row, row + 4, column, 0.0F));
  }
  const Host wide({3, 8}), batch({2, 4, 5});
  EXPECT_REFUSED(gemm.Infer({{}, wide.tensor(), batch.tensor()}), kInvalidInput, "BATCH=1, K=8");
  const Host column({4, 1, 6, 8}), row({1, 4, 8, 8});
  EXPECT_REFUSED(gemm.Infer({{}, column.tensor(), row.tensor()}), kInvalidInput, "splits BATCH");
}

// Nothing is compiled, so the manifest only has to name a source.
TEST_F(Calls, SizesAreSolvedForAndOutputsFollowTheirInput) {
  const std::string folder = Required("WARPTUNE_HOME") + "/heads";
  std::filesystem::copy(TestTemplate("affine"), folder);
  std::ofstream(folder + "/template.toml") << R"toml(
      name = "heads"
      shape = ["H", "S", "D", "GROUPS", "LOST"]
      dtypes = ["f32"]
      reference = "default"
      kernel = [{ name = "only", source = "affine.cu", entry = "general", grid = [1] }]
      argument = [
        { name = "o", kind = "out", dims = ["H", "S", "D"], strides = ["oh", "os", 1] },
        { name = "q", kind = "in", dims = ["H", "S", "D"], strides = ["qh", "qs", 1] },
        { name = "table", kind = "in", dims = ["GROUPS * H + 2", "ceil_div(LOST, 2)"] },
        { name = "oh", kind = "scalar", type = "i64", example = "S * D" },
        { name = "os", kind = "scalar", type = "i64", example = "D" },
        { name = "qh", kind = "scalar", type = "i64", example = "S * D" },
        { name = "qs", kind = "scalar", type = "i64", example = "D" },
      ])toml";
  const Tensor q{.dims = {3, 5, 8}, .strides = {8, 72, 1}}, table{.dims = {14, 4}};
  EXPECT_REFUSED(client_.Open(folder).Infer({{}, q, table}), kInvalidInput, "dimension LOST");
  const Inference inferred = client_.Open(folder, {.shape = {{"LOST", 7}}}).Infer({{}, q, table});
  EXPECT_EQ(inferred.problem.shape.at("GROUPS"), 4);
  EXPECT_EQ(inferred.outputs[0]->strides, (Dims{8, 24, 1}));
}

TEST_F(Calls, ACallersThreadsCanDoTheWork) {
  static int turns = 0;
  const auto backwards = [](int count, void (*task)(const void*, int), const void* state) {
    for (turns = count; count-- > 0;) task(state, count);
  };
  const Host x({100, 8}), y({100, 8});
  affine_.Prepare({{}, x.tensor()}).Launch({y.tensor(), x.tensor()}, {.parallel = backwards});
  EXPECT_EQ(turns, std::stoi(Required("WARPTUNE_CPU_THREADS")));
  EXPECT_EQ(y.values, Affine(800));
}

TEST_F(Calls, AnEditedTemplateIsNeverCalledWithTheOldArguments) {
  const std::string folder = Required("WARPTUNE_HOME") + "/edited";
  std::filesystem::copy(TestTemplate("affine"), folder);
  const Kernel kernel = client_.Open(folder);
  CheckedAffine(kernel, 3, 8);
  std::string manifest;
  std::getline(std::ifstream(folder + "/template.toml"), manifest, '\0');
  const std::string old = R"(strides = ["y_pitch", 1])";
  std::ofstream(folder + "/template.toml")
      << manifest.replace(manifest.find(old), old.size(), R"(strides = ["2 * N", 2])");
  EXPECT_REFUSED(CheckedAffine(kernel, 4, 8), kInvalidInput, "have changed since");
}

TEST_F(Calls, TheCacheIsBoundedAndKeepsWhatIsInUse) {
  std::optional<Call> first;
  {
    const Kernel kernel = Client({.cache_entries = 16}).Open(TestTemplate("affine"));
    const Host hot({1, 4}), cold({2, 4});
    first = kernel.Prepare({y_.tensor(), x_.tensor()});
    kernel.Prepare({{}, hot.tensor()});
    kernel.Prepare({{}, cold.tensor()});
    for (int m = 10; m < 60; ++m) {
      CheckedAffine(kernel, m, 4);
      ASSERT_TRUE(kernel.Cached({{}, hot.tensor()}));
    }
    EXPECT_FALSE(kernel.Cached({{}, cold.tensor()}));
  }
  first->Launch({y_.tensor(), x_.tensor()});  // evicted, and its client is gone
  EXPECT_EQ(y_.values, Affine(24));
}

}  // namespace
}  // namespace warptune::client
