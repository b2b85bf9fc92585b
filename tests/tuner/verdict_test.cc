#include "tuner/measure/verdict.h"

#include <gtest/gtest.h>

namespace warptune {
namespace {

TEST(ChooseWinner, AClearWinReplacesTheHolder) {
  EXPECT_EQ(ChooseWinner({{"held", {10, 10, 10, 10}}, {"new", {9, 9, 9, 11}}}, 0), 1);
}

TEST(ChooseWinner, ANarrowOrUnsteadyWinDoesNot) {
  EXPECT_EQ(ChooseWinner({{"held", {10, 10, 10, 10}}, {"new", {9.9, 9.9, 9.9, 9.9}}}, 0), 0);
  EXPECT_EQ(ChooseWinner({{"held", {10, 10, 10, 10}}, {"new", {5, 10.1, 5, 10.1}}}, 0), 0);
}

TEST(ChooseWinner, DriftThatAllFeelChangesNothing) {
  EXPECT_EQ(ChooseWinner({{"held", {10, 20, 40, 80}}, {"new", {9, 18, 36, 72}}}, 0), 1);
}

TEST(ChooseWinner, TiesGoByNameInAnyOrder) {
  EXPECT_EQ(ChooseWinner({{"b", {10.00}}, {"a", {10.02}}, {"0", {11}}}, std::nullopt), 1);
  EXPECT_EQ(ChooseWinner({{"a", {10.00}}, {"b", {10.02}}, {"0", {11}}}, 2), 0);
}

}  // namespace
}  // namespace warptune
