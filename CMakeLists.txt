cmake_minimum_required(VERSION 3.22)
project(warptune VERSION 0.1.0 LANGUAGES C CXX)

option(WARPTUNE_TESTS "Build the tests" OFF)
option(WARPTUNE_BENCHMARKS "Build the benchmarks" OFF)
option(WARPTUNE_WERROR "Treat warnings as errors" OFF)
option(WARPTUNE_PRECOMPILE "Precompile the common headers" OFF)

include(cmake/toolchain.cmake)
