# One library for each subfolder, each using only those above it.
warptune_library(manifest
  SOURCES manifest/formula.cc manifest/kernel_key.cc manifest/parser.cc manifest/problem.cc
          manifest/read_argument.cc manifest/read_kernel.cc manifest/read_template.cc
          manifest/real_function.cc manifest/sources.cc manifest/toml_field.cc
  USES warptune_runtime warptune_templates tomlplusplus::tomlplusplus)

warptune_library(search
  SOURCES search/space.cc search/strategy.cc
  USES warptune_manifest)

warptune_library(build
  SOURCES build/binary_cache.cc build/build_stream.cc build/channel.cc build/compile_pool.cc
          build/failure.cc build/host.cc build/planner.cc build/preamble.cc build/staging.cc
          build/worker.cc
  USES warptune_search)

warptune_library(measure
  SOURCES measure/check.cc measure/lease.cc measure/race.cc measure/rig.cc measure/sampler.cc
          measure/session.cc measure/verdict.cc
  USES warptune_build)

# What runs inside the child processes.
warptune_library(worker
  SOURCES worker/harness.cc worker/hiprtc.cc worker/host_compiler.cc worker/inputs.cc
          worker/nvrtc.cc worker/rtc.cc worker/serve.cc worker/test_buffer.cc
          worker/test_workspace.cc
  USES warptune_measure)
