add_executable(bench_lookup latency.cc)
target_link_libraries(bench_lookup PRIVATE warptune_endpoint warptune_service warptune_stubs)

add_executable(bench_nearest nearest.cc)
target_link_libraries(bench_nearest PRIVATE warptune_service)

add_executable(bench_model_cost model_cost.cc)
target_link_libraries(bench_model_cost PRIVATE warptune_service)

foreach(benchmark bench_lookup bench_model_cost bench_nearest)
  target_compile_definitions(${benchmark} PRIVATE WARPTUNE_PROGRAM="$<TARGET_FILE:warptune>")
  add_dependencies(${benchmark} warptune)
endforeach()
