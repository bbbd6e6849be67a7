"""The methods of an expression for one kind of column: `.str`, `.dt`, `.dict`, `.list` and `.struct`."""

from collections.abc import Iterable

import pyarrow as pa

from . import _substrait
from ._scope import Scope, Value
from .expr import Expr, call, lit, values_of

_WHITESPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))


class _Accessor:
    def __init__(self, of: Expr) -> None:
        self._of = of


class Strings(_Accessor):
    def contains(self, pattern: str | Expr, *, literal: bool = False) -> Expr:
        """The pattern is a regular expression, unless `literal`."""
        return self._of.call("contains" if literal else "regexp_like", pattern)

    def starts_with(self, prefix: str | Expr) -> Expr:
        return self._of.call("starts_with", prefix)

    def ends_with(self, suffix: str | Expr) -> Expr:
        return self._of.call("ends_with", suffix)

    def to_lowercase(self) -> Expr:
        return self._of.call("lower")

    def to_uppercase(self) -> Expr:
        return self._of.call("upper")

    def len_chars(self) -> Expr:
        return self._of.call("char_length")

    def strip_chars(self, characters: str = _WHITESPACE) -> Expr:
        return self._of.call("trim", characters)

    def slice(self, offset: int, length: int | None = None) -> Expr:
        """Counts characters from 0, or from the end if the offset is negative."""
        if offset < 0 and length is not None and 0 <= length < -offset:  # It may start before the first character.
            return self._of.call("left", offset + length).call("right", length)
        return self._of.call("substring", offset + (offset >= 0), *([] if length is None else [length]))

    def replace_all(self, pattern: str, replacement: str, *, literal: bool = False) -> Expr:
        r"""The pattern is a regular expression, whose groups are `\1` to `\9` in the replacement, unless `literal`."""
        return self._of.call("replace" if literal else "regexp_replace", pattern, replacement)

    def split(self, by: str | Expr) -> Expr:
        return self._of.call("string_split", by)

    def to_date(self, format: str = "%Y-%m-%d") -> Expr:
        return self._of.call("strptime_date", format)


class Dates(_Accessor):
    def year(self) -> Expr:
        return self._of.call("year")

    def month(self) -> Expr:
        return self._of.call("month")

    def day(self) -> Expr:
        return self._of.call("day")

    def hour(self) -> Expr:
        return self._of.call("hour")

    def minute(self) -> Expr:
        return self._of.call("minute")

    def weekday(self) -> Expr:
        """Monday is 1, and Sunday 7."""
        return call("date_part", "isodow", self._of)

    def strftime(self, format: str) -> Expr:
        return self._of.call("strftime", format)


class Dictionaries(_Accessor):
    """Each result has one sorted set of keys for the whole column."""

    def encode(self, index_type: pa.DataType | str = "int32") -> Expr:
        return self._of.call("dictionary_encode", index_type=str(index_type))

    def decode(self) -> Expr:
        return self._of.call("dictionary_decode")

    def set_keys(self, keys: Iterable[object]) -> Expr:
        """Values that are not among the keys become null."""
        return self._with_keys("set_keys", keys)

    def add_keys(self, keys: Iterable[object]) -> Expr:
        return self._with_keys("add_keys", keys)

    def remove_keys(self, keys: Iterable[object]) -> Expr:
        """Their rows become null."""
        return self._with_keys("remove_keys", keys)

    def remove_unused_keys(self) -> Expr:
        return self._of.call("remove_unused_keys")

    def _with_keys(self, function: str, keys: Iterable[object]) -> Expr:
        given = values_of(keys)

        def bind(scope: Scope) -> Value:
            column = self._of.bind(scope)
            kind = scope.type_of(column)
            whole = _substrait.is_number(kind) and all(isinstance(key, int) for key in given)
            listed = pa.array(given, kind if whole or not given else None)
            if _converts(listed.type, kind):
                listed = listed.cast(kind)
            return scope.call(function, column, scope.literal(pa.ListArray.from_arrays([0, len(listed)], listed)[0]))

        return Expr(self._of.name, bind)


class Lists(_Accessor):
    def get(self, index: int | Expr) -> Expr:
        """Counts from 0, or from the end if the index is negative. Outside the list is null."""

        def bind(scope: Scope) -> Value:
            lists = self._of.bind(scope)
            element = scope.call("extract_list_element", lists, lit(index).bind(scope))
            kind = lists.type and _storage(lists.type)
            return element._replace(type=kind.field(0).type if kind and kind.num_fields else None)

        return Expr(self._of.name, bind)

    def first(self) -> Expr:
        return self.get(0)

    def last(self) -> Expr:
        return self.get(-1)


class Structs(_Accessor):
    def field(self, name: str) -> Expr:
        def bind(scope: Scope) -> Value:
            structs = self._of.bind(scope)
            kind = _storage(scope.type_of(structs))
            if not pa.types.is_struct(kind) or (position := kind.get_field_index(name)) < 0:
                raise KeyError(f"no field {name!r} in {kind}")
            return scope.call("struct_field", structs, lit(name).bind(scope))._replace(type=kind[position].type)

        return Expr(name, bind)


def _storage(kind: pa.DataType) -> pa.DataType:
    return kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind


def _converts(given: pa.DataType, wanted: pa.DataType) -> bool:
    """Tells whether a value means the same in the other type, which the server demands of keys."""
    if pa.types.is_temporal(given):
        return bool(given.id == wanted.id and bool(getattr(given, "tz", None)) == bool(getattr(wanted, "tz", None)))
    return _substrait.is_number(given) and _substrait.is_number(wanted)
