// Checks wrappers, and notes in `seen` which Builders have one.

#ifndef FRONTENDS_CPP_TEST_WRAPPERS_H_
#define FRONTENDS_CPP_TEST_WRAPPERS_H_

#include <set>
#include <string>
#include <string_view>

#include "frontends/cpp/test_util.h"

#define GIVES(expected, name, ...) CHECK(#name, tf::name(__VA_ARGS__), expected)
#define CHECK(name, result, expected) Check(seen, name, Text(result), expected)

inline void Check(std::set<std::string_view>& seen, std::string_view name,
                  const std::string& result, const std::string& expected) {
  seen.insert(name);
  EXPECT_EQ(result, expected) << name;
}

void CheckNetworkWrappers(std::set<std::string_view>& seen);

#endif  // FRONTENDS_CPP_TEST_WRAPPERS_H_
