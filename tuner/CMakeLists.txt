# One library for each subfolder, each using only those above it.
warptune_library(manifest
  SOURCES manifest/formula.cc manifest/kernel_key.cc manifest/parser.cc manifest/problem.cc
          manifest/read_argument.cc manifest/read_kernel.cc manifest/read_template.cc
          manifest/sources.cc manifest/toml_field.cc
  USES warptune_runtime warptune_templates tomlplusplus::tomlplusplus)

warptune_library(search
  SOURCES search/space.cc search/strategy.cc
  USES warptune_manifest)
