warptune_library(service
  SOURCES *.cc background/*.cc jobs/*.cc lookup/*.cc
  USES warptune_db warptune_formats warptune_measure warptune_predict nlohmann_json::nlohmann_json)

add_subdirectory(fleet)
add_subdirectory(pages)
add_subdirectory(daemon)
