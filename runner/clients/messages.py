"""Protobuf messages from plain data, and back."""

import ctypes
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, Any, cast

from google.protobuf import json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError, EncodeError, Message

from runner.expr import ExprError, has_expression, number, seconds, to_text
from runner.expr.errors import suggest
from runner.expr.values import brief, is_list, is_number, kind, present

if TYPE_CHECKING:
    from google._upb import _message as compiled
    from google.protobuf import descriptor as pure

    # protobuf has two implementations, whose descriptors have no common base.
    Descriptor = pure.Descriptor | compiled.Descriptor
    FieldDescriptor = pure.FieldDescriptor | compiled.FieldDescriptor

ANY = "google.protobuf.Any"
TYPE_KEY = "@type"
_DURATION = "google.protobuf.Duration"
_TIMESTAMP = "google.protobuf.Timestamp"
_FIELD_MASK = "google.protobuf.FieldMask"
_STRUCT, _VALUE, _LIST = (f"google.protobuf.{name}" for name in ("Struct", "Value", "ListValue"))
_AS_JSON = frozenset({_TIMESTAMP, _FIELD_MASK, _STRUCT, _VALUE, _LIST})
_BEYOND_FLOAT = 2.0**128 - 2.0**103  # the least that rounds to infinity in 32 bits
_NO_JSON_FORM = (ValueError, OverflowError, json_format.Error)
_NOT_FINITE = re.compile(r"\.?nan|[-+]?\.?inf(inity)?", re.IGNORECASE)  # as JSON and YAML spell them
_FLOATS = (Field.TYPE_DOUBLE, Field.TYPE_FLOAT)


def build(message_class: type[Message], data: object) -> Message:
    """The message that evaluated `data` describes. Raises ExprError."""
    message = message_class()
    _Filler(skip_expressions=False).message(message, data, "message")
    return message


def serialise(message_class: type[Message], data: object) -> bytes:
    try:
        return bytes(build(message_class, data).SerializeToString())
    except EncodeError as error:  # a required field of proto2
        raise ExprError(str(error)) from None


def check(message_class: type[Message], data: object) -> None:
    """Raise ExprError for what is wrong in `data` as written, whatever its expressions will give."""
    _Filler(skip_expressions=True).message(message_class(), data, "message")


def field_named(descriptor: "Descriptor", key: str) -> "FieldDescriptor":
    """The field, by its name in the .proto file or in JSON."""
    found = descriptor.fields_by_name.get(key) or next((f for f in descriptor.fields if f.json_name == key), None)
    if found is None:
        raise ExprError(f"{descriptor.full_name} has no field '{key}'{suggest(key, descriptor.fields_by_name)}").at(key)
    return found


def is_repeated(field: "FieldDescriptor") -> bool:
    if hasattr(field, "is_repeated"):
        return bool(field.is_repeated)
    return getattr(field, "label", None) == Field.LABEL_REPEATED  # an older protobuf has only this


def has_own_form(descriptor: "Descriptor") -> bool:
    """Whether the message is written as something other than a mapping of its fields."""
    return descriptor.full_name in (ANY, _DURATION, *_AS_JSON) or _is_wrapper(descriptor)


def packed_types(data: object) -> Iterator[str]:
    """The types that `data` names under `@type`."""
    if isinstance(data, Mapping):
        if isinstance(data.get(TYPE_KEY), str):
            yield data[TYPE_KEY].rpartition("/")[2]
        data = list(data.values())
    if is_list(data):
        for item in data:
            yield from packed_types(item)


def scalar(field: "FieldDescriptor", value: object, place: str) -> bool | float | str | bytes:
    """`value` as the Python type that the field takes."""
    if field.type in _FLOATS and isinstance(value, float | str) and _NOT_FINITE.fullmatch(str(value)):
        return float(str(value).replace(".", ""))
    present(value, f"`{place}`")
    if isinstance(value, Mapping) or is_list(value):
        raise ExprError(f"`{place}` takes a single value, not {kind(value)}" + _hint_json(field))
    if field.type == Field.TYPE_BYTES:
        return value if isinstance(value, bytes) else to_text(value).encode()
    if field.type == Field.TYPE_STRING:
        if isinstance(value, bytes):
            raise ExprError(f"`{place}` is a string field, which cannot hold bytes: add `| base64`")
        return to_text(value)
    if field.type == Field.TYPE_BOOL:
        if value not in ("true", "false") and not isinstance(value, bool):
            raise ExprError(f"`{place}` must be true or false, not {brief(value)}")
        return value in (True, "true")
    found = number(value) if isinstance(value, str) else value
    if field.enum_type and not is_number(found):
        names = field.enum_type.values_by_name
        if not isinstance(value, str) or value not in names:
            raise ExprError(f"`{place}` cannot be {brief(value)}{suggest(str(value), names)}")
        return names[value].number
    if found is not None and is_number(found):
        if field.type == Field.TYPE_FLOAT and abs(found) >= _BEYOND_FLOAT:  # protobuf would send infinity
            raise ExprError(f"`{place}` cannot hold {brief(value)}: it is out of the field's range")
        if field.type in _FLOATS:
            return float(found)
        if isinstance(found, int) or found.is_integer():
            return int(found)
    raise ExprError(f"`{place}` must be a {'' if field.type in _FLOATS else 'whole '}number, not {brief(value)}")


def _hint_json(field: "FieldDescriptor") -> str:
    return ": add `| tojson` to send it as text" if field.type in (Field.TYPE_BYTES, Field.TYPE_STRING) else ""


def _is_wrapper(descriptor: "Descriptor") -> bool:
    return bool(descriptor.file.name == "google/protobuf/wrappers.proto")


def _is_map(field: "FieldDescriptor") -> bool:
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def _packed_class(message: Message, url: str) -> type[Message] | None:
    try:
        found = message.DESCRIPTOR.file.pool.FindMessageTypeByName(url.rpartition("/")[2])
    except KeyError:
        return None
    return message_factory.GetMessageClass(cast("pure.Descriptor", found))


def _nanoseconds(duration: object) -> int:
    """A Duration may be negative, unlike the durations of a scenario, and has more digits than a float."""
    if isinstance(duration, str) and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?s", duration):
        return round(Decimal(duration[:-1]).scaleb(9))
    if isinstance(duration, str) and duration.startswith("-"):
        return -round(seconds(duration[1:]) * 1e9)
    return round(seconds(duration) * 1e9)


class _Filler:
    def __init__(self, *, skip_expressions: bool) -> None:
        self._skip_expressions = skip_expressions

    def message(self, message: Any, data: Any, place: str) -> None:
        descriptor = message.DESCRIPTOR
        if self._later(data):
            return
        if descriptor.full_name in (_TIMESTAMP, _FIELD_MASK) and isinstance(data, Mapping):
            self._fields(message, data, place)
        elif descriptor.full_name == _FIELD_MASK and is_list(data):
            self._fields(message, {"paths": data}, place)
        elif descriptor.full_name == _FIELD_MASK and isinstance(data, str) and "_" in data:
            # JSON's form is in camel case, so these are the paths as the .proto file spells them.
            self._fields(message, {"paths": data.split(",")}, place)
        elif descriptor.full_name in _AS_JSON:
            if not (self._skip_expressions and has_expression(data)):
                try:
                    json_format.ParseDict(data, message)
                except (json_format.ParseError, TypeError, ValueError) as error:
                    raise ExprError(f"`{place}` is not a {descriptor.name}: {error}").at(data) from None
        elif descriptor.full_name == _DURATION and not isinstance(data, Mapping):
            message.FromNanoseconds(_nanoseconds(data))
        elif _is_wrapper(descriptor) and not isinstance(data, Mapping):
            self._field(message, descriptor.fields[0], data, place)
        elif not isinstance(data, Mapping):
            raise ExprError(f"`{place}` must be a mapping of the fields of {descriptor.full_name}").at(data)
        elif descriptor.full_name == ANY and TYPE_KEY in data:
            self._pack(message, data, place)
        else:
            self._fields(message, data, place)

    def _fields(self, message: Message, data: Mapping[str, object], place: str) -> None:
        chosen: dict[str, str] = {}
        for key, value in data.items():
            if self._later(key):
                continue
            field = field_named(message.DESCRIPTOR, key)
            if value is None and getattr(field.message_type, "full_name", None) != "google.protobuf.Value":
                continue
            oneof = field.containing_oneof
            if oneof and not self._later(value) and chosen.setdefault(oneof.name, key) != key:
                raise ExprError(f"`{place}` takes only one of `{chosen[oneof.name]}` and `{key}`").at(key)
            try:
                self._field(message, field, value, f"{place}.{key}")
            except ExprError as error:
                raise error.at(value).at(key) from None

    def _field(self, message: Message, field: "FieldDescriptor", value: object, place: str) -> None:
        if self._later(value):
            return
        try:
            if field.message_type and _is_map(field):
                self._entries(getattr(message, field.name), field.message_type, value, place)
            elif is_repeated(field):
                self._items(getattr(message, field.name), field, value, place)
            elif field.message_type:
                getattr(message, field.name).SetInParent()
                self.message(getattr(message, field.name), value, place)
            else:
                setattr(message, field.name, scalar(field, value, place))
        except (ValueError, OverflowError):
            raise ExprError(f"`{place}` cannot hold {brief(value)}: it is out of the field's range") from None

    def _entries(self, entries: Any, entry_type: "Descriptor", data: object, place: str) -> None:
        if not isinstance(data, Mapping):
            raise ExprError(f"`{place}` must be a mapping, not {kind(data)}")
        keys, values = entry_type.fields
        for name, value in data.items():
            # Any key will do for checking the value.
            key = keys.default_value if self._later(name) else scalar(keys, name, f"a key of {place}")
            if values.message_type:
                self.message(entries[key], value, f"{place}.{name}")
            elif not self._later(value):
                entries[key] = scalar(values, value, f"{place}.{name}")

    def _items(self, items: Any, field: "FieldDescriptor", data: object, place: str) -> None:
        if not is_list(data):
            raise ExprError(f"`{place}` is repeated, so it must be a list, not {kind(data)}")
        for index, value in enumerate(data):
            if field.message_type:
                self.message(items.add(), value, f"{place}[{index}]")
            elif not self._later(value):
                items.append(scalar(field, value, f"{place}[{index}]"))

    def _pack(self, message: Any, data: Mapping[str, object], place: str) -> None:
        if self._later(data[TYPE_KEY]):
            return
        url = to_text(data[TYPE_KEY])
        packed_class = _packed_class(message, url)
        if packed_class is None:
            raise ExprError(f"`{place}` names the unknown type '{url}': list its file in `proto`").at(data[TYPE_KEY])
        packed = packed_class()
        fields = {key: value for key, value in data.items() if key != TYPE_KEY}
        self.message(packed, fields.get("value", fields) if has_own_form(packed.DESCRIPTOR) else fields, place)
        message.type_url = url if "/" in url else f"type.googleapis.com/{url}"
        message.value = packed.SerializePartialToString()

    def _later(self, value: object) -> bool:
        """Whether it is an expression, whose value `check` cannot know yet."""
        return self._skip_expressions and isinstance(value, str) and "${{" in value


def plain(message: Any, unknown: set[str] | None = None) -> Any:
    """A message as expressions read it. The types of each Any that could not be unpacked are added to `unknown`.

    A field at its default is there, since a check on `count == 0` must not be no_data. An unset message, `optional`
    or `oneof` member is absent. Bytes are text when they are UTF-8, as they are in a request.
    """
    descriptor = message.DESCRIPTOR
    if descriptor.full_name in (_STRUCT, _VALUE, _LIST):
        return _plain_json(message)
    if descriptor.full_name == _FIELD_MASK:
        return ",".join(_json_path(type(message)(paths=[path])) for path in message.paths)
    if descriptor.full_name in (_TIMESTAMP, _DURATION):
        with suppress(*_NO_JSON_FORM):  # one that is out of range is given as its fields
            return json_format.MessageToDict(message)
    if _is_wrapper(descriptor):
        return _plain_value(descriptor.fields[0], message.value, unknown)
    if descriptor.full_name == ANY:
        return _unpacked(message, unknown)
    data: dict[str, object] = {}
    for field in descriptor.fields:
        value = getattr(message, field.name)
        if _is_map(field):
            values = field.message_type.fields[1]
            data[field.name] = {to_text(key): _plain_value(values, value[key], unknown) for key in sorted(value)}
        elif is_repeated(field):
            data[field.name] = [_plain_value(field, item, unknown) for item in value]
        elif not (field.message_type or field.containing_oneof) or message.HasField(field.name):
            data[field.name] = _plain_value(field, value, unknown)
    return data


def _json_path(mask: Any) -> str:
    """A mask's one path in camel case, or as it is if it has no such form."""
    try:
        return str(json_format.MessageToDict(mask))
    except _NO_JSON_FORM:
        return str(mask.paths[0])


def _plain_json(message: Any) -> object:
    """`json_format` refuses a NaN or an infinity anywhere in these."""
    if message.DESCRIPTOR.full_name == _STRUCT:
        return {key: _plain_json(message.fields[key]) for key in sorted(message.fields)}
    if message.DESCRIPTOR.full_name == _LIST:
        return [_plain_json(item) for item in message.values]
    chosen = message.WhichOneof("kind")
    if chosen in (None, "null_value"):
        return None
    value = getattr(message, chosen)
    if chosen in ("struct_value", "list_value"):
        return _plain_json(value)
    return int(value) if chosen == "number_value" and value.is_integer() else value


def _plain_float(value: float) -> float:
    """A 32-bit float as the decimal that it stands for: 0.1, and not 0.10000000149.

    Any six digits survive in one, so a value with such a form was written in it. Other whole numbers are exact.
    """
    is_whole = value.is_integer() and abs(value) < 2**64
    for digits in (6,) if is_whole else (6, 7, 8, 9):
        if ctypes.c_float(short := float(f"{value:.{digits}g}")).value == value:
            return short
    return value


def _plain_value(field: "FieldDescriptor", value: Any, unknown: set[str] | None) -> object:
    if field.message_type:
        return plain(value, unknown)
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    if field.type == Field.TYPE_FLOAT:
        return _plain_float(value)
    if field.type == Field.TYPE_BYTES:
        try:
            return value.decode()
        except UnicodeDecodeError:
            return value
    return value


def _unpacked(message: Any, unknown: set[str] | None) -> dict[str, object]:
    packed_class = _packed_class(message, message.type_url)
    if packed_class is not None:
        try:
            data = plain(packed_class.FromString(message.value), unknown)
            return {TYPE_KEY: message.type_url} | ({"value": data} if has_own_form(packed_class.DESCRIPTOR) else data)
        except DecodeError:
            pass
    elif unknown is not None and message.type_url:
        unknown.add(message.type_url.rpartition("/")[2])
    return {TYPE_KEY: message.type_url, "value": message.value}
