"""A stock gRPC client of the daemon: the messages come from reflection."""

import grpc
from google.protobuf import descriptor_pool, message_factory
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

_classes = {}


def make_classes(message):
    """Protobuf would make them on first use and let them be collected, which is not thread-safe."""
    if message is not None and message not in _classes:
        _classes[message] = message_factory.GetMessageClass(message)
        for field in message.fields:
            make_classes(field.message_type)


def methods_of(channel):
    """Every method that reflection lists, but gRPC's own, by name."""
    database = ProtoReflectionDescriptorDatabase(channel)
    pool = descriptor_pool.DescriptorPool(database)
    ours = [name for name in database.get_services() if not name.startswith("grpc.")]
    methods = {m.name: m for name in ours for m in pool.FindServiceByName(name).methods}
    for method in methods.values():
        make_classes(method.input_type)
        make_classes(method.output_type)
    return methods


def prepare(channel, method, fields):
    """The method's stub, and its request."""
    request = message_factory.GetMessageClass(method.input_type)(**fields)
    kind = channel.unary_stream if method.server_streaming else channel.unary_unary
    stub = kind(
        f"/{method.containing_service.full_name}/{method.name}",
        type(request).SerializeToString,
        message_factory.GetMessageClass(method.output_type).FromString,
    )
    return stub, request


def call(channel, method, fields, metadata=()):
    stub, request = prepare(channel, method, fields)
    return stub(request, timeout=120, metadata=metadata)


class Client:
    def __init__(self, daemon):
        self.channel = grpc.insecure_channel(daemon.address)
        self.methods = methods_of(self.channel)

    def call(self, name, **fields):
        return call(self.channel, self.methods[name], fields)

    def start(self, name, **fields):
        """A unary call's future."""
        stub, request = prepare(self.channel, self.methods[name], fields)
        return stub.future(request)


def name_of(message, field):
    enum = message.DESCRIPTOR.fields_by_name[field].enum_type
    return enum.values_by_number[getattr(message, field)].name
