cmake_minimum_required(VERSION 3.16)
project(user CXX)

find_package(tracefn 0.1 REQUIRED)

add_executable(program program.cc)
target_link_libraries(program PRIVATE tracefn::tracefn)
target_compile_options(program PRIVATE -Wall -Wextra -Werror -fvisibility=hidden)
