warptune_library(expr
  SOURCES *.cc
  USES warptune_base warptune_proto)
