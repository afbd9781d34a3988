import io
import random
from pathlib import Path

import numpy as np
import pytest

from evofuse_runtime import data
from evofuse_runtime.data.files import MAX_TEXT_BYTES
from evofuse_runtime.data.names import match_column
from evofuse_runtime.errors import UserError

EXAMPLES = Path(__file__).parents[1] / "examples" / "data"
CLEAN = "value,weight\n12,3.5\n-7,1250.25\n1500,0.125\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": EUROPEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "spaces and decimal commas": EUROPEAN.replace(";", " "),
    "padding": CLEAN.replace(",", " , "),
    "quotes": '"value" , "weight"\n"12","3,5"\n"-7" ,"1250,25"\n"1500","0,125"',
    "title": "Stock list, spring\nExported,2024\n\n" + CLEAN,
    "padded title": "2024 stock;\n;\n" + EUROPEAN,
    "comments": "# a, b, c\n# " + CLEAN + "# 1,2\n",
    "empty rows": CLEAN.replace("\n", "\n,\n\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "pasted": f"```csv\n{CLEAN}```\n",
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def lists(arrays):
    return {name: values.tolist() for name, values in arrays.items()}


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_alike_however_it_was_saved(saved, form):
    path = saved(SAVED[form])
    table = data.read("csv", path)
    assert lists(table) == {"value": [12, -7, 1500], "weight": [3.5, 1250.25, 0.125]}
    assert [column.dtype for column in table.values()] == [np.int64, np.float64]
    assert data.row_count(path) == 3
    assert data.read("array", path)["values"].tolist() == [[12, 3.5], [-7, 1250.25], [1500, 0.125]]


def test_unused_columns_may_hold_anything(saved):
    path = saved(b'id,name,Value ,gaps,note\n#1,Caf\xe9 1 2 3,4,,"two\nlines; a ""quote"""\n#2,a;b,5,7\n')
    assert lists(data.read("csv", path, ["value"])) == {"value": [4, 5]}
    assert lists(data.read("csv", path)) == {"Value": [4, 5]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1,5\n2\n", {"x": [1.5, 2]}),
        ("my x\n1\n2\n", {"my x": [1, 2]}),
        ("name,2020\na,1\nb,2\n", {"2020": [1, 2]}),
        ("1st,2nd\n1,2\n", {"1st": [1], "2nd": [2]}),
        (",x\n0,5\n1,6\n", {"x": [5, 6]}),
        ("x;y\n1,250;0,5\n2;1\n", {"x": [1.25, 2], "y": [0.5, 1]}),
        ("cafe\u0301\n9007199254740993\n", {"caf\xe9": [2**53 + 1]}),
    ],
)
def test_unusual_tables(saved, text, expected):
    assert lists(data.read("csv", saved(text))) == expected


@pytest.mark.parametrize(
    ("text", "cause", "line", "column"),
    [
        ("y,x\n1,2\n\n3,\n", "row 4, column `x` is empty", 4, 3),
        ("y,x\n1,n/a\n3,4\n", "`n/a` in row 2, column `x` is not a number", 2, 3),
        ("y,x\nn/a,n/a\n3,4\n", "not a number", 2, 5),
        ("y,x\n1,1_0e\n", "not a number", 2, 3),
        ("y,x\n1,nan\n", "not a number", 2, 3),
        ("y,x\n1,1e999\n", "too large", 2, 3),
        ("y,x\n1,99999999999999999999\n", "too large", 2, 3),
        ('y,x\n1,"1,250"\n', "thousands separator", 2, 4),
        ("y;x\n0,5;1.250\n", "thousands separator", 2, 5),
        ("y;x\n1;1.250,5\n", "thousands separator", 2, 3),
        ("y;x\n1;1,5\n1;2,5\n1;2.5\n", "another decimal mark", 4, 3),
        ("y,x\n1,2\n1,1,250\n", "3 cells", 3, 1),
        ("x,y,note\n1,2,\n1,2,\n1,250,2,\n", "4 cells", 4, 1),
        ("x y z\n1 2 3\n4 5\n6 7 8\n", "2 cells", 3, 1),
        ('x,y\n1,"a\n2,b\n', "quote", 2, 1),
        ("n,x\na,1\nTotal,1\n", "totals", 3, 1),
        ("x,x\n1,2\n", "2 columns called", 1, 1),
        ("1,2\n3,4\n", "no header", 1, 1),
        ("x,y\n", "no rows", 1, 1),
        ("", "no rows", 1, 1),
        ("PK\3\4\0\0", "not a text file", 1, 1),
    ],
)
def test_a_fault_names_its_cause_and_place(saved, text, cause, line, column):
    with pytest.raises(UserError, match=cause) as caught:
        data.read("csv", saved(text), ["x"])
    assert (caught.value.span.line, caught.value.span.column) == (line, column)


def test_a_missing_column_gets_a_suggestion(saved):
    with pytest.raises(UserError, match="did you mean `weight`"):
        data.read("csv", saved(CLEAN), ["wieght"])


def test_match_column():
    assert match_column("x", ["X", "x"]) == "x"
    assert match_column("x", [" X", "y"]) == " X"
    assert match_column("ab", ["Ab", "aB"]) is None


def test_a_changed_file_is_read_again(saved):
    assert lists(data.read("csv", saved("x\n1\n"))) == {"x": [1]}
    assert lists(data.read("csv", saved("x\n2\n"))) == {"x": [2]}


def test_files_that_cannot_be_read(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MAX_TEXT_BYTES + 1)
    for name, cause in {"huge.csv": "limit", "absent.csv": "cannot read", ".": "not a regular file"}.items():
        with pytest.raises(UserError, match=cause):
            data.read("csv", tmp_path / name)


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("shape", [(1, 3), (200,), (7, 2), (3, 400)])
def test_a_bare_table_keeps_every_bit(tmp_path, separator, shape):
    values = np.random.default_rng(1).normal(size=shape) * 1e5
    np.savetxt(tmp_path / "a.txt", values, delimiter=separator, header="made by a test, once")
    np.testing.assert_array_equal(data.read("array", tmp_path / "a.txt")["values"], values, strict=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("x\n1,5\n2,5\n", "decimal comma"), ("1O\n2\n", "not a number"), ("a,1\n2,3\n4,5\n", "not a number")],
)
def test_a_bare_table_loses_no_row_silently(saved, text, cause):
    with pytest.raises(UserError, match=cause):
        data.read("array", saved(text))


@pytest.mark.parametrize(
    ("stored", "given"), [("?", "?"), ("u1", "i8"), (">i4", "i8"), ("f2", "f4"), (">f4", "f4"), (">f8", "f8")]
)
def test_npy_types(saved, stored, given):
    array = np.arange(6).reshape(2, 3).astype(stored).T
    values = data.read("array", saved(npy(array), "a.npy"))["values"]
    np.testing.assert_array_equal(values, array.astype(given), strict=True)
    assert values.flags.c_contiguous


@pytest.mark.parametrize(
    "content",
    [npy(np.array(item)) for item in ([{}], ["a"], [1j], [], [2**63])] + [npy(np.ones(9))[:-1], b"1,2", b""],
    ids=range(8),
)
def test_unusable_npy(saved, content):
    with pytest.raises(UserError):
        data.read("array", saved(content, "a.npy"))


def test_columns_from_python():
    table = np.rec.fromarrays([["a", "b"], np.int8([1, 2]), [0.5, 1.5]], names="name,N,x")
    assert lists(data.from_array("csv", table, "t")) == {"N": [1, 2], "x": [0.5, 1.5]}
    assert lists(data.from_array("csv", table, "t", ["n"])) == {"n": [1, 2]}
    with pytest.raises(UserError, match="structured"):
        data.from_array("csv", np.ones((2, 2)), "t")


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("csv", "growth.csv"),
        ("array", "growth.csv"),
        ("track", "valley.csv"),
        ("tsplib", "cities.tsp"),
        ("array", "a.npy"),
    ],
)
def test_a_mangled_file_gives_arrays_or_a_located_error(saved, kind, name):
    rng = random.Random(1)
    clean = npy(np.ones((2, 3))) if name == "a.npy" else (EXAMPLES / name).read_bytes()[:900]
    pieces = [b"", b"\xff", b"1e999", b"nan", b"9" * 30, b"\n\n", *(bytes([byte]) for byte in b'\n\r\t ,;|."#-e0x:')]
    for _ in range(300):
        content = bytearray(clean[: rng.choice([12, 40, None, None])])
        for _ in range(rng.randint(1, 5)):
            at = rng.randint(0, min(len(content), rng.choice([20, 900])))
            content[at : at + rng.randint(0, 3)] = rng.choice(pieces)
        try:
            arrays = data.read(kind, saved(bytes(content), name))
        except UserError as error:
            assert error.span and error.help
        else:
            assert all(array.flags.c_contiguous and array.size for array in arrays.values())
