set(schemas warptune/v1/plan warptune/v1/facts warptune/v1/service warptune/internal/worker)
foreach(schema ${schemas})
  list(APPEND inputs ${CMAKE_CURRENT_SOURCE_DIR}/${schema}.proto)
  list(APPEND messages ${schema}.pb.cc ${schema}.pb.h)
endforeach()
set(stubs warptune/v1/service.grpc.pb.cc warptune/v1/service.grpc.pb.h)

add_custom_command(
  OUTPUT ${messages} ${stubs}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. ${inputs}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --grpc_out=.
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> warptune/v1/service.proto
  DEPENDS ${inputs})

add_library(warptune_proto STATIC ${messages})
target_include_directories(warptune_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(warptune_proto PUBLIC protobuf::libprotobuf)

add_library(warptune_stubs STATIC ${stubs})
target_link_libraries(warptune_stubs PUBLIC warptune_proto gRPC::grpc++)

# Generated files repeat each other's file-local names.
set_target_properties(warptune_proto warptune_stubs PROPERTIES UNITY_BUILD OFF)
