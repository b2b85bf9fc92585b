# A toolchain file, for the compiler and the libraries that the scripts take from conda-forge. What
# it builds needs no more of the host than glibc 2.28.
cmake_path(SET WARPTUNE_CONDA NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../.deps/toolchain)
set(CMAKE_C_COMPILER ${WARPTUNE_CONDA}/bin/gcc)
set(CMAKE_CXX_COMPILER ${WARPTUNE_CONDA}/bin/g++)
set(CMAKE_CXX_FLAGS_INIT -DNDEBUG)  # Abseil's headers must see it as its library did.
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "\"-B${WARPTUNE_CONDA}/bin\"")  # It finds mold there.
endforeach()
set(CMAKE_INSTALL_RPATH ${WARPTUNE_CONDA}/lib)
# Or CMake pads the path with empty entries, which stand for the working directory.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

# None of the host's libraries would link with these.
set(CMAKE_PREFIX_PATH ${WARPTUNE_CONDA})
set(CMAKE_FIND_ROOT_PATH ${WARPTUNE_CONDA})
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_FIND_PACKAGE_PREFER_CONFIG ON)  # Only Protobuf's own package knows that it needs Abseil.
set(Iconv_IS_BUILT_IN OFF)  # The header of GNU's libiconv hides that of glibc.

# The extension is for the stable ABI, so these headers serve whichever Python asks for it.
set(Python_EXECUTABLE ${WARPTUNE_CONDA}/bin/python CACHE FILEPATH "" FORCE)
unset(Python_INCLUDE_DIR CACHE)
unset(Python_ROOT_DIR CACHE)
