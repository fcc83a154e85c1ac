cmake_minimum_required(VERSION 3.16)
project(tracefn_matmul CXX)

find_package(tracefn 0.1 REQUIRED)

add_library(tracefn_matmul MODULE matmul.cc)
target_link_libraries(tracefn_matmul PRIVATE tracefn::plugin)
