"""Choosing how a value is shown. Values are in the types of result.json, and `assets/pictures.js` draws each form."""

from typing import Any

Picture = dict[str, Any]
MAX_PARTS = 40  # Of a list whose items each need a picture.


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) or value in ("nan", "inf", "-inf")


def _is_numbers(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_is_number, value))


def _is_flat(value: Any) -> bool:
    return not isinstance(value, list | dict) or (_is_numbers(value) and len(value) <= 4)


def sequence(form: str, values: list[Any], limit: int) -> Picture:
    return {"form": form, "values": values[:limit], "length": len(values)}


def fields(parts: dict[str, Picture]) -> Picture:
    return sequence("fields", list(parts.items()), len(parts))


def table(rows: list[dict[str, Any]], limit: int) -> Picture:
    cells = [list(row.values()) for row in rows]
    return sequence("table", cells, max(limit // max(len(rows[0]), 1), 1)) | {"heads": list(rows[0])}


def picture_of(value: Any, limit: int) -> Picture:
    """By the value's shape alone. It holds about `limit` numbers at most."""
    if isinstance(value, dict):
        return fields({name: picture_of(part, limit) for name, part in value.items()})
    if not isinstance(value, list):
        return {"form": "value", "value": value}
    if _is_numbers(value):
        if all(isinstance(item, bool) for item in value):
            return sequence("bits", list(map(int, value)), limit) | {"count": sum(value)}
        return sequence("vector", value, limit)
    if not any(isinstance(item, list | dict) for item in value):
        return sequence("items", value, limit)
    if all(_is_numbers(row) and len(row) == len(value[0]) for row in value):
        width = min(len(value[0]), max(int(limit**0.5), limit // len(value), 2))
        form = "points" if len(value[0]) == 2 < len(value) else "matrix"
        return sequence(form, [row[:width] for row in value], max(limit // width, 1)) | {"width": len(value[0])}
    if all(isinstance(row, dict) and row.keys() == value[0].keys() for row in value):
        if list(value[0]) == ["x", "y"] and all(_is_numbers(list(row.values())) for row in value):
            return picture_of([list(row.values()) for row in value], limit)
        if all(all(map(_is_flat, row.values())) for row in value):
            return table(value, limit)
    shown = value[:MAX_PARTS]
    parts = {f"[{number}]": picture_of(item, max(limit // len(shown), 1)) for number, item in enumerate(shown)}
    return fields(parts) | {"length": len(value)}
