cmake_minimum_required(VERSION 3.21)
project(evofuse NONE)

find_program(EVOFUSE_EXECUTABLE evofuse REQUIRED DOC "The evofuse command, which is needed only while building")

# evofuse_add_pipeline(target file.ga [CPU name] [SET name=value ...])
#
# Compiles the pipeline into the target, whose sources can then include "file.h". If there is no such target yet, it
# becomes a static library.
function(evofuse_add_pipeline target file)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "CPU" "SET")
  if(given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "evofuse_add_pipeline takes CPU and SET, not ${given_UNPARSED_ARGUMENTS}")
  endif()
  cmake_path(ABSOLUTE_PATH file)
  cmake_path(GET file STEM LAST_ONLY name)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.pipelines")
  set(stem "${folder}/${name}")
  list(TRANSFORM given_SET PREPEND "--set=" OUTPUT_VARIABLE options)
  if(given_CPU)
    list(APPEND options "--cpu=${given_CPU}")
  endif()

  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(
    OUTPUT "${stem}.o" "${stem}.h"
    COMMAND "${EVOFUSE_EXECUTABLE}" compile "${file}" --emit c -o "${stem}.o" --depfile "${stem}.d" ${options}
    DEPENDS "${file}" "${EVOFUSE_EXECUTABLE}"
    DEPFILE "${stem}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    VERBATIM)

  if(NOT TARGET ${target})
    add_library(${target} STATIC)
    # An object file shows no language, and only one that the caller's project has enabled can make the library.
    if(CMAKE_C_COMPILER_LOADED)
      set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
    else()
      set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
    endif()
  endif()
  find_package(Threads REQUIRED)
  target_sources(${target} PRIVATE "${stem}.o" "${stem}.h")
  target_include_directories(${target} PUBLIC "${folder}")
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES Threads::Threads)
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES Threads::Threads)
endfunction()

if(PROJECT_IS_TOP_LEVEL)
  enable_language(C)
  add_executable(racing examples/racing.c)
  evofuse_add_pipeline(racing examples/racing.ga)
endif()
