// What the tests of the C++ API share.

#ifndef FRONTENDS_CPP_TEST_UTIL_H_
#define FRONTENDS_CPP_TEST_UTIL_H_

#include <algorithm>
#include <sstream>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tracefn/tracefn.h"

namespace tf = tracefn;

// As it prints, on one line: "[[1 2] [3 4]]".
template <typename T>
std::string Text(const T& value) {
  std::ostringstream out;
  out << value;
  std::string text = out.str();
  std::erase(text, '\n');
  const auto are_spaces = [](char a, char b) { return a == ' ' && b == ' '; };
  text.erase(std::unique(text.begin(), text.end(), are_spaces), text.end());
  return text;
}

#define EXPECT_ERROR(statement, message) \
  EXPECT_THAT([&] { statement; },        \
              testing::ThrowsMessage<tf::Error>(testing::HasSubstr(message)))

// The statement's line is that of the macro.
#define THIS_LINE (__FILE__ ":" + std::to_string(__LINE__))

#endif  // FRONTENDS_CPP_TEST_UTIL_H_
