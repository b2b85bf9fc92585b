warptune_library(runtime
  SOURCES *.cc cpu/*.cc gpu/*.cc
  USES warptune_expr)
