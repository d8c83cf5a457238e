"""What each operation sends. All that does not read `op` is serialised once."""

from collections.abc import Callable, Mapping

from google.protobuf.message import Message

from runner.clients import messages
from runner.clients.calls import metadata_key, metadata_of, metadata_value, requests_of
from runner.clients.descriptors import Method
from runner.load.op import Op
from runner.load.template import Varying, text_maker, value_maker, varies

Pairs = tuple[tuple[str, str | bytes], ...]


def requests_maker(method: Method, message: object) -> Callable[[Op], list[bytes]]:
    """A function that gives the messages of one call."""
    if isinstance(message, Varying):  # only its value will tell whether it is one message or several
        make, streams = value_maker(message), method.client_streams
        return lambda op: [
            messages.serialise(method.request, one) for one in requests_of(make(op), client_streams=streams)
        ]
    makers = [message_maker(method.request, one) for one in requests_of(message, client_streams=method.client_streams)]
    return lambda op: [make(op) for make in makers]


def message_maker(message_class: type[Message], message: object) -> Callable[[Op], bytes]:
    """Serialised fields may come in any order, so those that vary are put after the constant ones."""
    if not varies(message):
        whole = messages.serialise(message_class, message)
        return lambda op: whole
    make = value_maker(message)

    def in_full(op: Op) -> bytes:
        return messages.serialise(message_class, make(op))

    if not isinstance(message, Mapping) or any(map(varies, message)) or not _is_separable(message_class, message):
        return in_full
    constant = messages.serialise(message_class, {key: item for key, item in message.items() if not varies(item)})
    changing = {key: item for key, item in message.items() if varies(item)}
    fields = [
        (messages.field_named(message_class.DESCRIPTOR, key), value_maker(item), f"message.{key}")
        for key, item in changing.items()
    ]
    if any(field.message_type or messages.is_repeated(field) for field, _, _ in fields):
        rest = value_maker(changing)
        return lambda op: constant + messages.serialise(message_class, rest(op))
    scalar = messages.scalar

    def of_scalars(op: Op) -> bytes:
        values = {}
        for field, read, place in fields:
            if (value := read(op)) is not None:
                values[field.name] = scalar(field, value, place)
        try:
            varying: bytes = message_class(**values).SerializeToString()
        except (ValueError, OverflowError):
            return in_full(op)  # which names the field at fault
        return constant + varying

    return of_scalars


def _is_separable(message_class: type[Message], message: Mapping[str, object]) -> bool:
    """Whether no field depends on another, as required fields and the members of one `oneof` do."""
    descriptor = message_class.DESCRIPTOR
    if messages.has_own_form(descriptor) or not message_class().IsInitialized():
        return False
    oneofs = [oneof.name for key in message if (oneof := messages.field_named(descriptor, key).containing_oneof)]
    return len(oneofs) == len(set(oneofs))


def constant_metadata(metadata: Mapping[str | Varying, object]) -> Pairs:
    return metadata_of({name: value for name, value in metadata.items() if isinstance(name, str) and not varies(value)})


def split_metadata(metadata: Mapping[str | Varying, object]) -> tuple[Pairs, Callable[[Op], Pairs] | None]:
    """The constant pairs, and a function for the others if there are any."""
    makers = [_pair_maker(name, value) for name, value in metadata.items() if varies(name) or varies(value)]
    if not makers:
        return constant_metadata(metadata), None
    return constant_metadata(metadata), lambda op: tuple([make(op) for make in makers])


def _pair_maker(name: str | Varying, value: object) -> Callable[[Op], tuple[str, str | bytes]]:
    make = value_maker(value)
    if isinstance(name, Varying):
        make_name = text_maker(name)
        return lambda op: metadata_of({make_name(op): make(op)})[0]
    key = metadata_key(name)
    return lambda op: (key, metadata_value(key, make(op)))
