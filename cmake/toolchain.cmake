# Language level, warnings, output folders and the tools that make builds quick.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include_directories(${PROJECT_SOURCE_DIR})

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports impossible overlaps inside std::string (GCC bug 105329).
  add_compile_options(-Wno-restrict)
  if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)  # It takes any temporary argument for one.
    add_compile_options(-Wno-dangling-reference)
  endif()
  if(NOT CMAKE_EXPORT_COMPILE_COMMANDS)  # Clang's tools do not know this one.
    add_compile_options(--param=ggc-min-heapsize=1048576)  # Collecting garbage takes a tenth.
  endif()
endif()
if(WARPTUNE_WERROR)
  add_compile_options(-Werror)
endif()
add_link_options(LINKER:--as-needed)

option(WARPTUNE_SANITIZE "Build with sanitizers, and build the fuzzers" OFF)
if(WARPTUNE_SANITIZE)
  include(${CMAKE_CURRENT_LIST_DIR}/sanitize.cmake)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT WARPTUNE_PRECOMPILE)
  # With relative paths, a build in a clone, such as pip's, finds this one's objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold HAVE_MOLD)
if(HAVE_MOLD)
  add_link_options(-fuse-ld=mold)
endif()
