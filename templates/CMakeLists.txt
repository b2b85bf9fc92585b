# Generates BuiltinFiles(), with the assembler copying in each file.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.toml *.cu *.cuh)
foreach(file ${files})
  string(MD5 id ${file})
  set(path ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  list(APPEND paths ${path})
  string(APPEND blobs
    "asm(R\"(.pushsection .rodata\nbegin_${id}: .incbin \"${path}\"\nend_${id}:\n.popsection)\");\n"
    "extern \"C\" [[gnu::visibility(\"hidden\")]] const char begin_${id}[], end_${id}[];\n")
  string(APPEND entries "      {\"${file}\", {begin_${id}, end_${id}}},\n")
endforeach()

file(CONFIGURE OUTPUT builtin.cc @ONLY CONTENT [[
#include "templates/builtin.h"

@blobs@
std::span<const warptune::BuiltinFile> warptune::BuiltinFiles() {
  static const BuiltinFile files[] = {
@entries@  };
  return files;
}
]])

add_library(warptune_templates STATIC ${CMAKE_CURRENT_BINARY_DIR}/builtin.cc)
set_target_properties(warptune_templates PROPERTIES UNITY_BUILD OFF)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/builtin.cc
  PROPERTIES OBJECT_DEPENDS "${paths}")
