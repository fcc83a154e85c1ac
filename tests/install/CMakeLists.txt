cmake_minimum_required(VERSION 3.16)
project(user C CXX)

find_package(tracefn 0.1 REQUIRED)

add_executable(program program.cc)
target_link_libraries(program PRIVATE tracefn::tracefn)
target_compile_options(program PRIVATE -Wall -Wextra -Werror -fvisibility=hidden)

add_library(tracefn_example MODULE ${tracefn_DIR}/../../../share/doc/tracefn/example_plugin.c)
target_link_libraries(tracefn_example PRIVATE tracefn::plugin m)

add_library(tracefn_idle MODULE sdk_plugin.cc)
target_link_libraries(tracefn_idle PRIVATE tracefn::plugin)
target_compile_features(tracefn_idle PRIVATE cxx_std_20)
