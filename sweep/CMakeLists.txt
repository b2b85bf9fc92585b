warptune_library(sweep
  SOURCES *.cc
  USES warptune_service)
