# AddressSanitizer and UndefinedBehaviorSanitizer, for the tests and the fuzzers. Needs clang.
# The runtime is shared, so that Python can preload it and then load the emulator.
execute_process(COMMAND ${CMAKE_CXX_COMPILER}
  -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
  OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET runtime PARENT_PATH runtime_folder)
set(WARPTUNE_LIBFUZZER ${runtime_folder}/libclang_rt.fuzzer-${CMAKE_SYSTEM_PROCESSOR}.a)
add_compile_options(
  -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
  -D_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=address,undefined -shared-libsan LINKER:-rpath,${runtime_folder})

# Most code is unoptimised, because it is compiled for longer than it runs.
function(warptune_adjust_sanitized_targets)
  foreach(name proto stubs)
    target_compile_options(warptune_${name} PRIVATE -fno-sanitize=all)
  endforeach()
  foreach(name base expr runtime manifest formats model emulator)
    target_compile_options(warptune_${name} PRIVATE -O1)
  endforeach()
  # These hold parsers.
  foreach(name base expr runtime manifest formats emulator endpoint build sweep fleet rpc client)
    target_compile_options(warptune_${name} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
  # Tracing comparisons would slow the interpreter several times over. And its callers declare the
  # driver's C functions for themselves, with `int` for an enum.
  target_compile_options(warptune_emulator
    PRIVATE -fno-sanitize-coverage=trace-cmp,stack-depth -fno-sanitize=function)
endfunction()
cmake_language(DEFER CALL warptune_adjust_sanitized_targets)
