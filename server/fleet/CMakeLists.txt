warptune_library(fleet COLD
  SOURCES *.cc
  USES warptune_endpoint warptune_postgres warptune_service warptune_stubs)
