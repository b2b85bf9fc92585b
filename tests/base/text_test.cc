#include "base/text.h"

#include <gtest/gtest.h>

#include "base/digest.h"

namespace warptune {
namespace {

TEST(Suggest, OffersOnlyWhatIsClose) {
  const std::vector<std::string> known = {"grid", "block", "constraints"};
  EXPECT_EQ(Suggest("constrains", known), "did you mean 'constraints'?");
  EXPECT_EQ(Suggest("gird", known), "did you mean 'grid'?");
  EXPECT_EQ(Suggest("BLOCK", known), "did you mean 'block'?");
  EXPECT_EQ(Suggest("zebra", known), "expected one of: grid, block, constraints");
}

TEST(Suggest, TellsASlipFromAnotherWord) {
  const std::vector<std::string> known = {"min", "tanh", "log", "gelu", "f32", "M", "softmax"};
  for (const char* slip : {"mni", "mim", "minn", "tnh", "gleu", "f33", "m", "MM", "sofmaz"}) {
    EXPECT_TRUE(Suggest(slip, known).starts_with("did you mean")) << slip;
  }
  for (const char* word : {"sin", "tan", "log2", "relu", "elu", "i32", "f64", "N", "argmax", ""}) {
    EXPECT_TRUE(Suggest(word, known).starts_with("expected one of")) << word;
  }
}

TEST(Printable, GivesValidUtf8WithoutEscapes) {
  EXPECT_EQ(Printable("é\n\t‘x’"), "é\n\t‘x’");
  EXPECT_EQ(Printable("a\xff\x1b[0m\xe2\x80"), "a??[0m??");
  EXPECT_EQ(Printable("\xc0\x80\xed\xa0\x80"), "?????");  // overlong, then a surrogate
  EXPECT_EQ(Printable("ééé", 3), "éé...");
}

TEST(Digest, IsTheStartOfSha256) { EXPECT_EQ(Digest("abc"), "ba7816bf8f01cfea414140de5dae2223"); }

TEST(KeyBuilder, KeepsFieldsApart) {
  EXPECT_NE(KeyBuilder().Add("a", "xy").Add("a", "z").Finish(),
            KeyBuilder().Add("a", "x").Add("a", "yz").Finish());
}

}  // namespace
}  // namespace warptune
