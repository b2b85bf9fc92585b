# A CUDA driver that interprets PTX. It is loaded like the real one, and links to nothing of ours.
add_library(warptune_emulator MODULE
  error.cc
  ptx/cubin.cc
  ptx/lexer.cc
  ptx/line_table.cc
  ptx/operand_parser.cc
  ptx/parser.cc
  ptx/source_lines.cc
  ptx/syntax.cc
  ptx/type.cc
  machine/block.cc
  machine/footprint.cc
  machine/global_memory.cc
  machine/grid.cc
  machine/memory_access.cc
  machine/overlap.cc
  machine/race_detector.cc
  machine/special_registers.cc
  machine/tensor_map.cc
  machine/unwritten.cc
  machine/warp.cc
  isa/async_copy.cc
  isa/barrier.cc
  isa/bitwise.cc
  isa/bulk_copy.cc
  isa/bulk_plan.cc
  isa/collective.cc
  isa/compare.cc
  isa/control.cc
  isa/decoder.cc
  isa/float_format.cc
  isa/floating.cc
  isa/fragment.cc
  isa/instruction_set.cc
  isa/integer.cc
  isa/linker.cc
  isa/mbarrier.cc
  isa/memory.cc
  isa/mma.cc
  isa/move.cc
  isa/reduction.cc
  isa/system_calls.cc
  isa/tensor_map_edit.cc
  isa/video.cc
  isa/wgmma.cc
  isa/wmma.cc
  driver/context.cc
  driver/device_api.cc
  driver/entry.cc
  driver/graph_api.cc
  driver/host_api.cc
  driver/launch.cc
  driver/memory_api.cc
  driver/model.cc
  driver/module.cc
  driver/module_api.cc
  driver/sharing.cc
  driver/stream_api.cc
  driver/tensor_map_api.cc)

# An interpreter is too slow to test without optimisation. Contraction would make its floats depend
# on the host, and its files are so small that they compile twice as fast in batches.
target_compile_options(warptune_emulator PRIVATE -O2 -ffp-contract=off -fno-math-errno)
set_target_properties(warptune_emulator PROPERTIES
  UNITY_BUILD ON
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(warptune_emulator PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-Bsymbolic
  LINKER:--no-undefined)
