# Debian's CMake package for prometheus-cpp would need libcurl's headers, for a part that is unused.
find_library(PROMETHEUS prometheus-cpp-core REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

# gRPC's headers are slow to compile, so only listener.cc and call_handler.cc see them.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(warptune_rpc STATIC ${sources})
target_link_libraries(warptune_rpc
  PUBLIC warptune_endpoint warptune_fleet warptune_pages warptune_service
  PRIVATE warptune_stubs gRPC::grpc++_reflection spdlog::spdlog PkgConfig::httplib OpenSSL::SSL
          ${PROMETHEUS})
