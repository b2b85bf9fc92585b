# Makes an installed tree run wherever it is copied, on hosts that lack its libraries.
#
#   cmake -DPREFIX=DIR [-DCONDA=FOLDER] -P cmake/relocate.cmake
#
# Every library that it needs goes into DIR/lib, under a name of its own: the loader knows libraries
# by name, and a Python process may already hold another build of gRPC or Protobuf. CONDA names the
# toolchain from conda-forge, if that built the tree.
cmake_minimum_required(VERSION 3.22)
find_program(PATCHELF patchelf HINTS ${CONDA}/bin REQUIRED NO_CACHE)

set(from_host ld-linux lib[cm].so libdl.so librt.so libpthread.so libresolv.so libgcc_s.so)
if(NOT CONDA)
  list(APPEND from_host libstdc...so)
endif()
list(JOIN from_host "|" from_host)

function(patch)
  execute_process(COMMAND ${PATCHELF} ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REAL_PATH ${PREFIX} prefix)
file(GLOB_RECURSE installed ${prefix}/*)
set(binaries "")
foreach(file IN LISTS installed)
  file(READ ${file} magic LIMIT 4 HEX)
  if(magic STREQUAL "7f454c46" AND NOT IS_SYMLINK ${file})
    list(APPEND binaries ${file})
  endif()
endforeach()

execute_process(COMMAND ldd ${binaries} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\t\n]+ => [^(\n]+" needs "${listing}")
list(REMOVE_DUPLICATES needs)

file(MAKE_DIRECTORY ${prefix}/lib)
set(renames "")
foreach(need IN LISTS needs)
  string(REGEX MATCH "^(.+) => (.*[^ ])" _ "${need}")
  set(name ${CMAKE_MATCH_1})
  set(path ${CMAKE_MATCH_2})
  if(name MATCHES "^(${from_host})" OR EXISTS ${prefix}/lib/${name})
    continue()
  elseif(NOT EXISTS ${path})
    message(FATAL_ERROR "cannot bundle ${name}: ${path}")
  endif()
  file(SHA256 ${path} digest)
  string(SUBSTRING ${digest} 0 8 digest)
  string(REPLACE .so -${digest}.so own_name ${name})
  file(COPY_FILE ${path} ${prefix}/lib/${own_name})
  patch(--set-soname ${own_name} ${prefix}/lib/${own_name})
  list(APPEND binaries ${prefix}/lib/${own_name})
  list(APPEND renames --replace-needed ${name} ${own_name})
endforeach()

# conda-forge's C++ runtime is newer than an old host's, which a driver or PyTorch loads beside it.
# The two must not meet, so ours gets other names for its symbols and their versions as well.
if(CONDA)
  execute_process(
    COMMAND ${CONDA}/bin/nm --dynamic --defined-only --without-symbol-versions
            ${CONDA}/lib/libstdc++.so.6
    COMMAND awk "$2 != \"A\" && !seen[$3]++ { print $3, $3 \".wt\" }"
    OUTPUT_FILE ${prefix}/symbols.txt COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND env LC_ALL=C sed --in-place
    -e "s/GLIBCXX_3\\.4/WTLIBXX_3.4/g" -e "s/CXXABI_1\\.3/WTXABI_1.3/g" ${binaries}
    COMMAND_ERROR_IS_FATAL ANY)
  patch(--rename-dynamic-symbols ${prefix}/symbols.txt ${binaries})
  file(REMOVE ${prefix}/symbols.txt)
endif()

foreach(file IN LISTS binaries)
  cmake_path(GET file PARENT_PATH folder)
  file(RELATIVE_PATH libraries ${folder} ${prefix}/lib)
  if(renames)
    patch(${renames} ${file})
  endif()
  patch(--set-rpath $ORIGIN/${libraries} ${file})
endforeach()
