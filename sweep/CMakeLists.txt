warptune_library(sweep COLD
  SOURCES *.cc
  USES warptune_service)
