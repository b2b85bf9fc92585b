# One library for each subfolder, each using only those above it.
warptune_library(manifest COLD
  SOURCES manifest/*.cc manifest/source/*.cc
  USES warptune_runtime warptune_templates tomlplusplus::tomlplusplus)

# The search's numerics see no protobuf, and are optimised in every build.
add_library(warptune_model STATIC
  search/cholesky.cc search/costs.cc search/covariance.cc search/domain.cc search/features.cc
  search/launch_size.cc search/model_search.cc search/posterior.cc search/prior_model.cc
  search/surrogate.cc predict/boosting.cc)
target_compile_options(warptune_model PRIVATE -O2 -ffp-contract=off -fno-math-errno)
set_source_files_properties(predict/boosting.cc PROPERTIES COMPILE_OPTIONS -O3)

warptune_library(search
  SOURCES search/config_space.cc search/constraint_filter.cc search/declared_default.cc
          search/kernel_space.cc search/launches.cc search/listing.cc search/priors.cc
          search/replay.cc search/resources.cc search/space.cc search/strategy.cc
  USES warptune_manifest warptune_model)
if(WARPTUNE_PRECOMPILE)
  # Unoptimised, walking a large space takes ten times as long.
  set_source_files_properties(search/constraint_filter.cc search/kernel_space.cc search/listing.cc
    PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
endif()

warptune_library(predict COLD
  SOURCES predict/examples.cc predict/fit.cc predict/held_out.cc predict/inputs.cc
          predict/model.cc predict/precedents.cc predict/prediction.cc
          predict/recorded_problems.cc predict/sweep_budget.cc
  USES warptune_search)
warptune_library(formats COLD
  SOURCES formats/*.cc
  USES warptune_manifest Iconv::Iconv ZLIB::ZLIB)

warptune_library(build COLD
  SOURCES build/*.cc
  USES warptune_search)

warptune_library(measure
  SOURCES measure/*.cc
  USES warptune_build)

# What runs inside the child processes.
warptune_library(worker
  SOURCES worker/*.cc
  USES warptune_measure)
