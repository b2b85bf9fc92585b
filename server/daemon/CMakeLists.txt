# Debian's CMake package for prometheus-cpp would need libcurl's headers, for a part that is unused.
find_library(PROMETHEUS prometheus-cpp-core REQUIRED)
# Beast and Asio are headers only, and conda-forge ships those without a CMake package.
find_path(BOOST_HEADERS boost/beast/http.hpp REQUIRED)

# gRPC's headers are slow to compile, so only listener.cc and call_handler.cc see them.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(warptune_rpc STATIC ${sources})
target_link_libraries(warptune_rpc
  PUBLIC warptune_endpoint warptune_fleet warptune_pages warptune_service
  PRIVATE warptune_stubs gRPC::grpc++_reflection spdlog::spdlog OpenSSL::SSL ${PROMETHEUS})
target_include_directories(warptune_rpc SYSTEM PRIVATE ${BOOST_HEADERS})

# Boost's are slow too, and only this file sees them.
set_source_files_properties(http_server.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS BOOST_ASIO_DISABLE_BOOST_DATE_TIME)
# Debian's gRPC lacks the calls for TLS that newer ones prefer.
target_compile_options(warptune_rpc PRIVATE -Wno-deprecated-declarations)
warptune_cold(warptune_rpc)
