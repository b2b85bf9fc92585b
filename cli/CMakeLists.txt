warptune_library(commands COLD
  SOURCES commands/*.cc completion/*.cc command.cc daemons.cc interrupts.cc output.cc query.cc
          settings.cc
  USES warptune_client warptune_fleet warptune_rpc warptune_sweep nlohmann_json::nlohmann_json)

foreach(shell bash zsh fish)
  file(READ completion/warptune.${shell} ${shell})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS completion/warptune.${shell})
endforeach()
configure_file(completion/scripts.cc.in scripts.cc @ONLY)
target_sources(warptune_commands PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/scripts.cc)

add_executable(warptune main.cc)
target_compile_definitions(warptune PRIVATE WARPTUNE_VERSION="${PROJECT_VERSION}")
target_link_libraries(warptune PRIVATE warptune_commands warptune_worker CLI11::CLI11)
add_dependencies(warptune warptune_emulator)
warptune_cold(warptune)

install(TARGETS warptune warptune_emulator RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
