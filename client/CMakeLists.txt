# The library that frameworks link: static for the Python package, shared for installing.
warptune_library(client
  SOURCES *.cc bind/*.cc cache/*.cc snapshot/*.cc transport/*.cc
  USES warptune_endpoint warptune_runtime)
target_include_directories(warptune_client PUBLIC include)

# A warm call costs nanoseconds only if it is optimised, so it is in every build.
if(WARPTUNE_PRECOMPILE)
  set_source_files_properties(call.cc client.cc
    PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
endif()

add_library(warptune_shared SHARED $<TARGET_OBJECTS:warptune_client>)
target_link_libraries(warptune_shared PRIVATE warptune_endpoint warptune_runtime)
target_include_directories(warptune_shared INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(warptune_shared INTERFACE cxx_std_20)
target_link_options(warptune_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--no-undefined
  LINKER:-z,nodelete)
set_target_properties(warptune_shared PROPERTIES
  OUTPUT_NAME warptune EXPORT_NAME client SOVERSION 1
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(warptune::client ALIAS warptune_shared)

if(NOT SKBUILD)
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(warptune-config-version.cmake COMPATIBILITY SameMajorVersion)
  install(TARGETS warptune_shared EXPORT warptune LIBRARY DESTINATION lib)
  install(DIRECTORY include/ DESTINATION include)
  install(EXPORT warptune NAMESPACE warptune:: FILE warptune-config.cmake
    DESTINATION lib/cmake/warptune)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/warptune-config-version.cmake
    DESTINATION lib/cmake/warptune)
endif()

option(WARPTUNE_PYTHON "Build the Python extension" ON)
if(WARPTUNE_PYTHON)
  add_subdirectory(python)
endif()

if(WARPTUNE_TESTS)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/client ${PROJECT_BINARY_DIR}/tests/client)
endif()
