# CMake has renamed SQLite's target, but not these variables.
warptune_library(db
  SOURCES *.cc
  USES warptune_base warptune_proto ${SQLite3_LIBRARIES} ZLIB::ZLIB)
target_include_directories(warptune_db SYSTEM PUBLIC ${SQLite3_INCLUDE_DIRS})

# libpq is loaded at run time, and only where an upstream is PostgreSQL.
find_path(LIBPQ_INCLUDE_DIR libpq-fe.h PATH_SUFFIXES postgresql pgsql REQUIRED)
warptune_library(postgres COLD
  SOURCES postgres/*.cc
  USES warptune_db)
target_include_directories(warptune_postgres SYSTEM PRIVATE ${LIBPQ_INCLUDE_DIR})
