# The .deb: what `cmake --install` installs, and what makes a system service of it.
set(deploy ${PROJECT_SOURCE_DIR}/deploy)
set(only_packaged COMPONENT system EXCLUDE_FROM_ALL)

install(FILES ${deploy}/warptune.toml DESTINATION /etc/warptune ${only_packaged})
install(DIRECTORY DESTINATION /etc/warptune/templates ${only_packaged})
install(FILES ${deploy}/systemd/warptune.service DESTINATION lib/systemd/system ${only_packaged})
install(FILES ${deploy}/systemd/warptune.conf DESTINATION lib/sysusers.d ${only_packaged})
install(PROGRAMS ${deploy}/make-secrets DESTINATION share/warptune ${only_packaged})
install(DIRECTORY ${deploy}/prometheus ${deploy}/slurm ${deploy}/sweeps
  DESTINATION share/warptune ${only_packaged})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION share/doc/warptune ${only_packaged})
set(completion ${PROJECT_SOURCE_DIR}/cli/completion/warptune)
install(FILES ${completion}.bash RENAME warptune
  DESTINATION share/bash-completion/completions ${only_packaged})
install(FILES ${completion}.zsh RENAME _warptune
  DESTINATION share/zsh/vendor-completions ${only_packaged})
install(FILES ${completion}.fish DESTINATION share/fish/vendor_completions.d ${only_packaged})

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_CMAKE_PROJECTS
  ${PROJECT_BINARY_DIR} warptune Unspecified /
  ${PROJECT_BINARY_DIR} warptune system /)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "warptune developers" CACHE STRING "The .deb's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "autotuning service for GPU and CPU kernels")
set(CPACK_PACKAGE_DESCRIPTION
  "Tunes kernels, stores the winners, serves them to frameworks, and shares them\nacross a fleet.")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "systemd-standalone-sysusers | systemd-sysusers")
# The cpu backend's compiler, PostgreSQL's client, which is loaded if it is needed, and what fetches
# a model's configuration.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++ | clang, libpq5, curl")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  ${deploy}/debian/conffiles ${deploy}/debian/postinst ${deploy}/debian/prerm
  ${deploy}/debian/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
