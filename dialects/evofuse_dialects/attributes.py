"""Plain Python values as MLIR attributes, and back."""

from typing import Any

from evofuse_dialects.mlir import ir


def to_attribute(value: Any) -> ir.Attribute:
    match value:
        case None:
            return ir.UnitAttr.get()
        case bool():
            return ir.BoolAttr.get(value)
        case int():
            return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)
        case float():
            return ir.FloatAttr.get_f64(value)
        case str():
            return ir.StringAttr.get(value)
        case tuple() | list():
            return ir.ArrayAttr.get([to_attribute(item) for item in value])
        case dict():
            return ir.DictAttr.get({name: to_attribute(item) for name, item in value.items()})
    return value


def from_attribute(attribute: ir.Attribute) -> Any:
    attribute = attribute.maybe_downcast()
    match attribute:
        case ir.UnitAttr():
            return None
        case ir.ArrayAttr():
            return tuple(from_attribute(item) for item in attribute)
        case ir.DictAttr():
            return {named.name: from_attribute(named.attr) for named in attribute}
    return attribute.value
