# One library for each subfolder, each using only those above it.
warptune_library(manifest
  SOURCES manifest/formula.cc manifest/kernel_key.cc manifest/parser.cc manifest/problem.cc
          manifest/read_argument.cc manifest/read_kernel.cc manifest/read_template.cc
          manifest/real_function.cc manifest/sources.cc manifest/toml_field.cc
  USES warptune_runtime warptune_templates tomlplusplus::tomlplusplus)

# The search's numerics see no protobuf, and are optimised in every build.
add_library(warptune_model STATIC
  search/cholesky.cc search/costs.cc search/covariance.cc search/domain.cc search/features.cc
  search/model_search.cc search/posterior.cc search/prior_model.cc search/surrogate.cc)
target_compile_options(warptune_model PRIVATE -O2 -ffp-contract=off)

warptune_library(search
  SOURCES search/constraint_filter.cc search/kernel_space.cc search/priors.cc search/replay.cc
          search/resources.cc search/space.cc search/strategy.cc
  USES warptune_manifest warptune_model)
if(WARPTUNE_PRECOMPILE)
  # Unoptimised, walking a large space takes ten times as long.
  set_source_files_properties(search/constraint_filter.cc search/kernel_space.cc
    PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
endif()

warptune_library(formats
  SOURCES formats/csv.cc formats/csv_results.cc formats/json.cc formats/kernel_tuner_cache.cc
          formats/manifest_text.cc formats/recording.cc formats/t1.cc formats/t1_arguments.cc
          formats/t1_kernel.cc formats/t1_space.cc formats/t4.cc formats/text_file.cc
  USES warptune_manifest ZLIB::ZLIB)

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
