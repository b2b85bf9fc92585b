file(GLOB_RECURSE schemas CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.proto)
foreach(schema ${schemas})
  string(REPLACE .proto "" stem ${schema})
  list(APPEND inputs ${CMAKE_CURRENT_SOURCE_DIR}/${schema})
  list(APPEND messages ${stem}.pb.cc ${stem}.pb.h)
  file(STRINGS ${schema} has_service REGEX "^service ")
  if(has_service)
    list(APPEND services ${schema})
    list(APPEND stubs ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
  endif()
endforeach()

add_custom_command(
  OUTPUT ${messages} ${stubs}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. ${inputs}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --grpc_out=.
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${services}
  DEPENDS ${inputs})

add_library(warptune_proto STATIC ${messages})
target_include_directories(warptune_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(warptune_proto PUBLIC protobuf::libprotobuf)

add_library(warptune_stubs STATIC ${stubs})
target_link_libraries(warptune_stubs PUBLIC warptune_proto gRPC::grpc++)

add_library(warptune_endpoint STATIC endpoint.cc)
target_link_libraries(warptune_endpoint PUBLIC warptune_base PRIVATE gRPC::grpc++)

warptune_cold(warptune_stubs warptune_endpoint)

# Generated files repeat each other's file-local names, so in a unity source each gets its own.
set(renames "#define WARPTUNE_PASTE(a, b) a##b\n#define WARPTUNE_OWN(a, b) WARPTUNE_PASTE(a, b)")
foreach(name schemas file_default_instances file_message_globals file_reflection_data _static_init2_)
  string(APPEND renames "\n#define ${name} WARPTUNE_OWN(${name}_, WARPTUNE_FILE)")
endforeach()
set_target_properties(warptune_proto PROPERTIES UNITY_BUILD_UNIQUE_ID WARPTUNE_FILE
  UNITY_BUILD_CODE_BEFORE_INCLUDE
    "#include <google/protobuf/generated_message_reflection.h>\n${renames}")
