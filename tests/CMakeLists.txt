find_package(GTest REQUIRED)

# Tests of the program as a whole are in Python, beside these.
file(GLOB tests CONFIGURE_DEPENDS */*_test.cc)
add_executable(warptune_tests ${tests})
target_link_libraries(warptune_tests PRIVATE
  warptune_fleet warptune_service warptune_sweep warptune_worker GTest::gmock GTest::gtest_main)
target_compile_definitions(warptune_tests PRIVATE
  WARPTUNE_PROGRAM="$<TARGET_FILE:warptune>"
  WARPTUNE_EMULATOR="$<TARGET_FILE:warptune_emulator>"
  WARPTUNE_ROOT="${PROJECT_SOURCE_DIR}")
target_compile_options(warptune_tests PRIVATE -O0)
add_dependencies(warptune_tests warptune)

# Evaluates expressions, for the comparison with Python.
add_executable(warptune_evaluate tuner/evaluate.cc)
target_link_libraries(warptune_evaluate PRIVATE warptune_manifest)

# A stand-in for the HIP runtime, built against the real headers. `scripts/test --all` asks for it.
add_library(fake_hip MODULE EXCLUDE_FROM_ALL runtime/fake_hip.cc)
target_compile_definitions(fake_hip PRIVATE __HIP_PLATFORM_AMD__)
target_compile_options(fake_hip PRIVATE -O0 -Wno-unused-parameter)
set_target_properties(fake_hip PROPERTIES CXX_VISIBILITY_PRESET default UNITY_BUILD OFF
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

if(WARPTUNE_SANITIZE)
  add_subdirectory(fuzz)
endif()

# Times the winners of several homes together, for the test of repeatability.
add_executable(warptune_common_race EXCLUDE_FROM_ALL faults/common_race.cc)
target_link_libraries(warptune_common_race PRIVATE warptune_service)
target_compile_definitions(warptune_common_race PRIVATE WARPTUNE_PROGRAM="$<TARGET_FILE:warptune>")
