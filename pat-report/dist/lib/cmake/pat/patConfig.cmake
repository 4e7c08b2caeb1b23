# find_package(pat) gives the target pat::api, and the Fortran module's source as pat_FORTRAN_MODULE.
# List pat::api before MPI's target, so that its wrappers come first.
get_filename_component(_pat_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(pat_FORTRAN_MODULE "${_pat_prefix}/include/pat_api.f90")

if(NOT TARGET pat::api)
  add_library(pat::api INTERFACE IMPORTED)
  set_target_properties(pat::api PROPERTIES
    INTERFACE_COMPILE_DEFINITIONS CRAYPAT
    INTERFACE_INCLUDE_DIRECTORIES "${_pat_prefix}/include"
    INTERFACE_LINK_DIRECTORIES "${_pat_prefix}/bin"
    INTERFACE_LINK_LIBRARIES "-Wl,-rpath,${_pat_prefix}/bin;-Wl,--no-as-needed;-l:pat_preload")
endif()
unset(_pat_prefix)
