include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
warptune_embed(web server/pages/document.h WebFiles web/*.html web/*.css web/*.js)

warptune_library(pages COLD
  SOURCES *.cc
  USES warptune_service warptune_web nlohmann_json::nlohmann_json OpenSSL::Crypto)
