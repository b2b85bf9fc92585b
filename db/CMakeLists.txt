warptune_library(db
  SOURCES schema.cc sqlite.cc store.cc
  USES warptune_base warptune_proto SQLite::SQLite3)
