warptune_library(fleet
  SOURCES *.cc
  USES warptune_endpoint warptune_postgres warptune_service warptune_stubs)
