warptune_library(base
  SOURCES digest.cc files.cc library.cc process.cc text.cc
  USES fmt::fmt OpenSSL::Crypto Threads::Threads ${CMAKE_DL_LIBS})
