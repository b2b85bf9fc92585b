# The Python package. In a build tree it can be imported from python/, with no installation.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/warptune)

file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
add_library(warptune_python MODULE ${sources})
target_compile_definitions(warptune_python
  PRIVATE Py_LIMITED_API=0x030a0000 WARPTUNE_VERSION="${PROJECT_VERSION}")
target_include_directories(warptune_python SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(warptune_python PRIVATE warptune_client fmt::fmt Python::Module)
target_link_options(warptune_python
  PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
set_target_properties(warptune_python PROPERTIES
  OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package})
add_dependencies(warptune_python warptune)

file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/warptune warptune/*)
list(REMOVE_ITEM entries __pycache__)
file(MAKE_DIRECTORY ${package})
foreach(entry ${entries})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/warptune/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

if(SKBUILD)
  # In a wheel the package is the prefix, so it holds bin/ and lib/ too.
  set(destination .)
  cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL install CODE "
    set(PREFIX \"\${CMAKE_INSTALL_PREFIX}\")
    set(CONDA \"${WARPTUNE_CONDA}\")
    include(\"${PROJECT_SOURCE_DIR}/cmake/relocate.cmake\")")
else()
  set(destination python/warptune)
endif()
install(TARGETS warptune_python LIBRARY DESTINATION ${destination} COMPONENT python)
install(DIRECTORY warptune/ DESTINATION ${destination} COMPONENT python PATTERN __pycache__ EXCLUDE)
