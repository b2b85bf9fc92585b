# warptune_precompile(TARGET): with WARPTUNE_PRECOMPILE, parses the commonest headers only once.
function(warptune_precompile target)
  if(NOT WARPTUNE_PRECOMPILE)
    return()
  endif()
  if(NOT TARGET warptune_headers)
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/headers.cc CONTENT "")
    add_library(warptune_headers OBJECT ${PROJECT_BINARY_DIR}/headers.cc)
    target_link_libraries(warptune_headers PRIVATE fmt::fmt protobuf::libprotobuf)
    target_precompile_headers(warptune_headers PRIVATE
      <condition_variable> <filesystem> <functional> <map> <thread> <variant> <fmt/core.h>
      <google/protobuf/map_field_inl.h> <google/protobuf/message.h>
      <google/protobuf/generated_message_reflection.h>)
  endif()
  target_precompile_headers(${target} REUSE_FROM warptune_headers)
endfunction()

# warptune_cold(TARGET...): for code that no cached lookup or timed launch runs, and that compiles
# sooner with less optimisation. But -O0 would slow the whole program: of an inline function's
# copies, the linker keeps the first, which may be from here.
function(warptune_cold)
  foreach(target ${ARGN})
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  endforeach()
endfunction()

# warptune_library(NAME [COLD] SOURCES patterns... USES targets...): one folder's library,
# warptune_NAME.
function(warptune_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "COLD" "" "SOURCES;USES")
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  add_library(warptune_${name} STATIC ${sources})
  target_link_libraries(warptune_${name} PUBLIC ${arg_USES})
  warptune_precompile(warptune_${name})
  if(arg_COLD)
    warptune_cold(warptune_${name})
  endif()
endfunction()
