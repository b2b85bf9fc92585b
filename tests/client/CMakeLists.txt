find_package(GTest REQUIRED)

# These see only the public header and the shared library. test_client.py gives each suite a home.
file(GLOB cases CONFIGURE_DEPENDS library/*.cc)
if(WARPTUNE_SANITIZE)
  list(FILTER cases EXCLUDE REGEX allocation_test) # It replaces malloc, as AddressSanitizer does.
endif()
add_executable(warptune_client_tests ${cases})
target_link_libraries(warptune_client_tests PRIVATE warptune::client GTest::gmock GTest::gtest_main
  ${CMAKE_DL_LIBS})
target_compile_options(warptune_client_tests PRIVATE -O0)
set_property(TARGET warptune_client_tests APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../lib")
add_dependencies(warptune_client_tests warptune)
install(TARGETS warptune_client_tests RUNTIME DESTINATION bin COMPONENT gpu_tests EXCLUDE_FROM_ALL)

# The same with all that is shared between threads instrumented. The test that runs it builds it.
add_executable(warptune_client_tsan EXCLUDE_FROM_ALL library/threads_test.cc)
foreach(library client expr runtime)
  get_target_property(sources warptune_${library} SOURCES)
  target_sources(warptune_client_tsan PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${library})
endforeach()
target_include_directories(warptune_client_tsan PRIVATE ${PROJECT_SOURCE_DIR}/client/include)
target_link_libraries(warptune_client_tsan
  PRIVATE warptune_endpoint warptune_proto GTest::gmock GTest::gtest_main)
# Under __SANITIZE_THREAD__, Protobuf's maps have another layout than its library was built with.
# libstdc++ still has to know, or its reference counts take a short cut that looks like a race.
target_compile_options(warptune_client_tsan
  PRIVATE -fsanitize=thread -U__SANITIZE_THREAD__ -D_GLIBCXX_TSAN=1 -O0 -g1)
# gRPC must run its own copies of std's inline functions, or tsan.supp cannot tell that it is gRPC.
target_link_options(warptune_client_tsan PRIVATE -fsanitize=thread LINKER:--exclude-libs,ALL)
set_target_properties(warptune_client_tsan PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_MODE GROUP EXPORT_COMPILE_COMMANDS OFF)
