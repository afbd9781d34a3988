"""DataFrames whose rows or columns depend on the genome.

Compiled code holds one as a tuple: the positions of its rows in a fixed frame, and then the columns that the function
has assigned. Its type has the fixed frame and the names of those columns. One row is such a tuple of numbers.
"""

import ast
import copy
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from evofuse.tools.minimize.calls import callee_of, is_users_function
from evofuse.tools.minimize.definitions import Definitions
from evofuse.tools.minimize.foreign import Foreign, aligned, is_mask, selected, type_of, typed
from evofuse.tools.minimize.outside import Outside, pandas_rank
from evofuse.tools.minimize.sources import NotLiftable


def root(target: ast.AST) -> str:
    """The variable that an assignment to an item or an attribute changes."""
    match target:
        case ast.Subscript(value=owner) | ast.Attribute(value=owner):
            return owner.id if isinstance(owner, ast.Name) else root(owner)
    return ""


def _is_frame(node: ast.AST) -> bool:
    return type_of(node).frame is not None or (isinstance(node, Outside) and pandas_rank(node.value) == 2)


def _is_row(node: ast.AST) -> bool:
    return type_of(node).frame is not None and type_of(node).rank == 1


def _label(node: ast.expr) -> str | None:
    return node.value if isinstance(node, ast.Constant | Outside) and isinstance(node.value, str) else None


def _item(node: ast.expr, place: int) -> ast.expr:
    return ast.Subscript(node, ast.Constant(place), ast.Load())


def _fixed(frame: ast.expr) -> Outside:
    fixed = frame if isinstance(frame, Outside) else type_of(frame).frame
    assert fixed is not None
    return fixed


class Frames:
    """The frames of one function, whose syntax is `tree`."""

    def __init__(self, lifted: Definitions, tree: ast.AST) -> None:
        self.lifted = lifted
        nodes = list(ast.walk(tree))
        self.changed = {root(node) for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)}
        self.own: set[str] = set()  # The variables that share their frame with nothing.
        self.loops = [node for node in nodes if isinstance(node, ast.For | ast.While)]
        self.branches = [node for node in nodes if isinstance(node, ast.If)]
        self.numbers = {
            part.id for loop in nodes if isinstance(loop, ast.For | ast.comprehension) for part in ast.walk(loop.target)
            if isinstance(part, ast.Name)
        }  # fmt: skip
        for node in nodes:
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=value) if self._is_number(value):
                    self.numbers.add(name)

    def _is_number(self, key: ast.expr) -> bool:
        """A guess, which the library's `row` and `at_positions` check."""
        match key:
            case ast.Subscript(slice=part) | ast.BinOp(left=part) | ast.UnaryOp(operand=part):
                return self._is_number(part)
            case ast.Call(func=ast.Name(name) | ast.Attribute(attr=name) | Outside(text=name)):
                return name.rpartition(".")[2] in ("int", "round", "len", "min", "max", "argmin", "argmax")
            case ast.Name(id=name):
                return name in self.numbers
        return isinstance(key, ast.Constant) or (isinstance(key, Outside) and np.isscalar(key.value))

    def _call(self, name: str, *args: ast.expr) -> ast.expr:
        return ast.Call(self.lifted.imported("pandas.DataFrame", name), list(args), [])

    def _held(self, frame: ast.expr) -> ast.expr:
        if not isinstance(frame, Outside):
            return frame
        self.lifted.watch(frame.part(".index", lambda fixed: fixed.index.to_numpy()))
        whole = self._call("whole", ast.Constant(len(frame.value)))
        return typed(whole, Foreign(2, is_labelled=type_of(frame).is_labelled, frame=frame))

    def bound(self, name: str, value: ast.expr, before: Outside | Foreign | None, statement: ast.stmt) -> ast.expr:
        """What to assign to a variable."""
        if isinstance(value, ast.Subscript) and (fixed := getattr(value, "frame", None)) and _is_frame(fixed):
            value = self._located(fixed, "iloc", value.slice)
        was_frame = _is_frame(before) if isinstance(before, Outside) else bool(before and before.frame)
        is_new = value.read() is not value.value if isinstance(value, Outside) else not isinstance(value, ast.Name)
        if _is_frame(value) and is_new and name in self.changed:
            value = self._held(value)
        if _is_frame(value) and isinstance(value, ast.Name) and value.id in self.changed:
            raise NotLiftable(f"`{name}` and `{value.id}` are one frame, which changes", help="use `.copy()`")
        if was_frame and _is_within(statement, [*self.loops, *self.branches]):
            after = type_of(value)
            if not (isinstance(before, Foreign) and _has_same_columns(before, after)):
                raise NotLiftable(f"`{name}` becomes another frame in a loop or a branch", help="use a new variable")
        (self.own.add if is_new else self.own.discard)(name)
        return self._held(value) if was_frame and _is_frame(value) else value

    def assigned(self, node: ast.Assign | ast.AugAssign, name: str, visit: Callable[[ast.AST], ast.expr]) -> ast.expr:
        """The frame after an assignment to one of its columns."""
        match node.targets[0] if isinstance(node, ast.Assign) else node.target:
            case ast.Subscript(ast.Name(), key):
                rows = None
            case ast.Subscript(ast.Attribute(ast.Name(), "loc"), ast.Tuple([rows, key])):
                rows = None if ast.unparse(rows) == ":" else visit(rows)
            case _:
                raise NotLiftable("this changes a frame", help='assign to `frame["c"]` or `frame.loc[mask, "c"]`')
        if _is_row(visit(ast.Name(name, ast.Load()))):
            raise NotLiftable(f"it changes the row `{name}`", help="keep the value in a variable")
        if name not in self.own or (label := _label(key := visit(key))) is None:
            raise NotLiftable(f"it changes `{name}`", help="change a `.copy()`, and name the column with a string")
        if isinstance(key, Outside):
            self.lifted.watch(key)
        frame = visit(ast.Name(name, ast.Load()))
        own, value = type_of(frame), node.value
        if isinstance(node, ast.AugAssign):
            value = ast.BinOp(
                ast.Subscript(ast.Name(name, ast.Load()), ast.Constant(label), ast.Load()), node.op, value
            )
            if rows and not isinstance(node.value, ast.Constant):
                raise NotLiftable("this updates chosen rows", help="assign the column with `np.where`")
        value, columns = visit(value), dict(own.columns)
        is_fixed = label not in columns and label in _fixed(frame).value.columns
        if is_fixed and _is_within(node, self.loops):
            raise NotLiftable(f"it replaces the column {label!r} in a loop", help="assign it before the loop too")
        self._require_aligned(frame, value, *([rows] if rows else []))
        column = Foreign(1, type_of(value).dtype, is_mask=is_mask(value))
        if rows:
            old = self._column(frame, label) if is_fixed or label in columns else Outside("nan", lambda: np.nan)
            value = self._call("replaced", old, rows, value, ast.Constant(bool(type_of(value).rank)))
            column = Foreign(1, type_of(old).dtype)
        columns[label] = column
        place = ast.Constant(1 + list(columns).index(label))
        return typed(self._call("assign", frame, place, value), replace(own, columns=tuple(columns.items())))

    def _require_aligned(self, frame: ast.expr, *others: ast.expr) -> None:
        aligned(frame, *others)
        if any(type_of(other).rank for other in others):
            self.lifted.name_of(_fixed(frame).part(".index", lambda fixed: fixed.notna().any(axis=1)))

    def translated(self, node: ast.expr) -> ast.expr | None:
        """None if it is no operation of a frame. Any frame in it has then become a matrix."""
        match node:
            case ast.Subscript(value=Outside(value=indexer) as outside, slice=key) if (
                type(indexer).__name__ in ("_LocIndexer", "_iLocIndexer") and indexer.ndim == 2
            ):
                rows = key.elts[0] if isinstance(key, ast.Tuple) else key
                fixed = Outside(outside.text.rpartition(".")[0], outside.attribute("obj").read)
                if is_mask(rows):
                    return self._located(fixed, indexer.name, key)
            case ast.Subscript(value=ast.Attribute(value=frame, attr=how), slice=key) if type_of(frame).frame:
                return self._located(frame, how, key)
            case ast.Subscript(value=frame, slice=key) if _is_frame(frame):
                return self._indexed(frame, key)
            case ast.Attribute(value=row, attr=name) if _is_row(row):
                if not hasattr(type(_fixed(row).value.iloc[0]), name):
                    return self._column(row, name)
            case ast.Attribute(value=frame, attr=name) if type_of(frame).frame:
                return self._attribute(node, frame, name)
            case ast.Call(func=ast.Attribute(value=frame, attr=name)) if type_of(frame).frame:
                return self._method(node, frame, name)
            case ast.Call(func=Outside(value=function), args=[frame]) if (
                function is len and type_of(frame).frame and not _is_row(frame)
            ):
                return ast.Call(node.func, [_item(frame, 0)], [])
            case ast.Call(func=Outside() as function) if any(
                type_of(part).frame for part in (*node.args, *(keyword.value for keyword in node.keywords))
            ) and is_users_function(callee_of(function).function.value):
                return None
        for field, child in ast.iter_fields(node):
            setattr(node, field, list(map(self._matrix, child)) if isinstance(child, list) else self._matrix(child))
        return None

    def _attribute(self, node: ast.Attribute, frame: ast.expr, name: str) -> ast.expr | None:
        count = _item(ast.Attribute(_item(frame, 0), "shape", ast.Load()), 0)
        if name in ("loc", "iloc", "copy", "dropna"):
            return node
        if name == "empty":
            return ast.Compare(count, [ast.Eq()], [ast.Constant(0)])
        if name == "shape":
            labels = {*_fixed(frame).value.columns, *dict(type_of(frame).columns)}
            return ast.Tuple([count, ast.Constant(len(labels))], ast.Load())
        if name == "index":
            return self._gathered(frame, _fixed(frame).part(".index", lambda fixed: fixed.index))
        if not hasattr(type(_fixed(frame).value), name):
            return self._column(frame, name)
        node.value = self._matrix(frame)
        return None

    def _method(self, call: ast.Call, frame: ast.expr, name: str) -> ast.expr:
        own = type_of(frame)
        if call.args or call.keywords or name not in ("copy", "dropna"):
            raise NotLiftable(f"pandas' `{name}` cannot be compiled with these arguments")
        if name == "copy":
            return typed(ast.Subscript(frame, ast.Slice(), ast.Load()), own)
        replaced = list(dict(own.columns))
        is_complete = _fixed(frame).part(
            ".notna()", lambda fixed: fixed.drop(columns=replaced, errors="ignore").notna().all(axis=1).to_numpy()
        )
        return typed(self._call("dropna", frame, is_complete), selected(own, call))

    def _indexed(self, frame: ast.expr, key: ast.expr) -> ast.expr:
        if isinstance(key, Outside):
            self.lifted.watch(key)
        if (label := _label(key)) is not None:
            return self._column(frame, label)
        if _is_row(frame):
            raise NotLiftable("this looks up a pandas label that depends on the genome", help="index `.to_numpy()`")
        labels = [_label(each) for each in key.elts] if isinstance(key, ast.List) else getattr(key, "value", None)
        if isinstance(labels, list) and all(isinstance(each, str) for each in labels):
            if type_of(frame).columns:
                raise NotLiftable("this takes several columns of a changed frame", help="take one at a time")
            return typed(copy.copy(frame), replace(type_of(frame), frame=_fixed(frame).item(labels)))
        return self._rows(frame, key, "masked")

    def _located(self, frame: ast.expr, how: str, key: ast.expr) -> ast.expr:
        rows, column = key.elts if isinstance(key, ast.Tuple) and len(key.elts) == 2 else (key, None)
        if (how == "loc" and isinstance(rows, ast.Slice)) or (how == "iloc" and column):
            raise NotLiftable(f"this use of `{how}` cannot be compiled", help="take the column first")
        if how == "iloc" and self._is_number(rows):
            frame = self._held(frame)
            return typed(self._call("row", frame, rows), replace(selected(type_of(frame), rows), rank=1))
        chosen = self._rows(frame, rows, "masked" if how == "loc" else "at_positions")
        return self._indexed(chosen, column) if column else chosen

    def _rows(self, frame: ast.expr, key: ast.expr, function: str) -> ast.expr:
        frame, arguments = self._held(frame), [key]
        if isinstance(key, ast.Slice):
            function, arguments = "sliced", [part or ast.Constant(None) for part in (key.lower, key.upper, key.step)]
        elif function == "masked":
            self._require_aligned(frame, key)
        return typed(self._call(function, frame, *arguments), selected(type_of(frame), key))

    def _column(self, frame: ast.expr, label: str) -> ast.expr:
        own = type_of(frame)
        if label in (columns := dict(own.columns)):
            values, kind = _item(frame, 1 + list(columns).index(label)), columns[label]
        elif label not in _fixed(frame).value.columns:
            raise NotLiftable(f"`{_fixed(frame).text}` has no column {label!r}")
        elif own.selection:
            fixed = _fixed(frame).item(label)
            values, kind = self._gathered(frame, fixed), replace(type_of(fixed), is_mask=is_mask(fixed))
        else:
            return _fixed(frame).item(label)
        if _is_row(frame):
            return typed(values, Foreign(dtype=kind.dtype))
        return typed(values, replace(kind, is_labelled=own.is_labelled, selection=own.selection))

    def _gathered(self, frame: ast.expr, fixed: Outside) -> ast.expr:
        return ast.Subscript(fixed.part("", np.asarray), _item(frame, 0), ast.Load())

    def _matrix(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.keyword):
            node.value = self._matrix(node.value)
        if not isinstance(node, ast.expr) or (own := type_of(node)).frame is None:
            return node
        if own.columns:
            raise NotLiftable("this uses the whole of a changed frame", help="take one column at a time")
        return typed(
            self._gathered(node, own.frame), Foreign(1, is_labelled=True) if _is_row(node) else replace(own, frame=None)
        )


def _is_within(statement: ast.stmt, blocks: Sequence[ast.stmt]) -> bool:
    return any(block.lineno <= statement.lineno <= (block.end_lineno or 0) for block in blocks)


def _has_same_columns(a: Foreign, b: Foreign) -> bool:
    """Whether code that was written for one reads the other rightly."""
    if a.frame is None or b.frame is None:
        return False
    return (a.frame.text, a.rank, a.columns, bool(a.selection)) == (b.frame.text, b.rank, b.columns, bool(b.selection))
