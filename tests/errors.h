#pragma once

#include <gmock/gmock.h>

#include "base/error.h"

// Expects `statement` to throw an Error whose message holds `text`.
#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT([&] { statement; }, testing::ThrowsMessage<warptune::Error>(testing::HasSubstr(text)))
