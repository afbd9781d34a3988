"""The `ga_config` YAML, and `evofuse new`."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import evofuse
from evofuse import UserError
from evofuse.frontend.yaml import translation
from evofuse.tools import examples
from evofuse.tools.cli import app
from ptx.driver import has_real_driver

RACING = (Path(__file__).parents[1] / "examples" / "racing.yaml").read_text()


def cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def translated(tmp_path, text):
    (file := tmp_path / "c.yaml").write_text(text)
    return translation.translate(file)


def test_the_racing_configuration_runs_and_equals_its_printed_pipeline(tmp_path):
    assert cli("new", "racing.yaml", "--into", tmp_path).exit_code == 0
    file = tmp_path / "racing.yaml"
    ran = cli("run", file, "--set", "generations=25", "--set", "steps=100", "--out", tmp_path / "run", "--json")
    assert has_real_driver() or "running on the CPU" in ran.stderr
    logged = [line for line in ran.stderr.splitlines() if line.startswith("generation")]
    assert [line.split(":")[0].split()[1] for line in logged] == ["0", "10", "20", "25"]
    assert all(word in logged[0] for word in ("best", "mean", "diversity"))
    assert (tmp_path / "run" / "checkpoints" / f"{20:012}.zip").exists()
    printed = evofuse.compile(cli("translate", file).stdout).run(generations=25, steps=100)
    assert printed.digest == json.loads(ran.stdout)["digest"]
    assert printed.history["mutation_rate"][1] == 0.12 != printed.history["mutation_rate"][-1]


def test_every_key_changes_the_translation(tmp_path):
    others = {
        "true": "false",
        "tournament": "rank",
        "uniform": "blend",
        "gaussian": "creep",
        "generational": "steady_state",
    }
    usual = translated(tmp_path, RACING)
    for line in (line for line in RACING.splitlines()[1:] if ": " in line):
        key, value = line.split(": ")
        text = RACING.replace(line + "\n", f"{key}: {others.get(value, '0.5' if '.' in value else '5')}\n")
        if "method" in key:  # These keys belong to the methods that are replaced.
            text = "\n".join(
                line for line in text.splitlines() if not line.strip().startswith(("tour", "std", "adap", "elit"))
            )
            assert f"ga.{others[value]}_" in translated(tmp_path, text).source.text
        else:
            assert translated(tmp_path, text) != usual, key


def test_a_problem_from_a_file(tmp_path):
    (tmp_path / "bowl.ga").write_text("genome = ga.real(3, low=-1, high=1)\nfitness = lambda x: sum(x * x)\n")
    head = "ga_config:\n  problem: bowl.ga\n  direction: minimize\n"
    tables = {
        "selection": translation.SELECTIONS,
        "crossover": translation.CROSSOVERS,
        "mutation": translation.MUTATIONS,
    }
    for section, methods in tables.items():
        for method in methods.keys() - {"layer", "order", "pmx", "neuron_reinit", "bit_flip", "swap", "inversion"}:
            evofuse.check(translated(tmp_path, f"{head}  {section}: {{method: {method}}}").source)
    translated(tmp_path, f"{head}  selection: {{method: sus}}\n  mutation: {{std: 5e-2}}")
    assert evofuse.compile(tmp_path / "c.yaml").run().best.fitness < 1e-4


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rate: 0.12", "rate: 12", "from 0 to 1"),
        ("rate: 0.12", "rate: 0,12", "a point before"),
        ("rate: 0.12", "rate:", "one value"),
        ("generations: 200", "generations: 2.000", "could be 2 or 2000"),
        ("elitism: 4", "elitsm: 4", "did you mean `elitism`"),
        ("elitism: 4", "elitism: 65", "from 0 to 64"),
        ("std: 0.05", "rate: 0.05", "given twice"),
        ("method: uniform", "method: unifrom", "did you mean `uniform`"),
        ("    gpu: true", "\tgpu: true", "not valid YAML"),
        ("gpu: true", "gpu: maybe", "true or false"),
        ("generations: 200", "problem: none.ga", "cannot read"),
    ],
)
def test_a_fault_has_its_line(tmp_path, old, new, message):
    with pytest.raises(UserError, match=message) as caught:
        translated(tmp_path, RACING.replace(old, new))
    assert caught.value.span.line == RACING[: RACING.index(old)].count("\n") + 1


@pytest.mark.parametrize("name", examples.available())
def test_new_writes_all_that_an_example_needs(name, tmp_path):
    evofuse.check(json.loads(cli("new", name, "--into", tmp_path, "--json").stdout)["files"][0])


def test_new_writes_over_nothing(tmp_path):
    (tmp_path / "racing.ga").write_text("mine")
    assert cli("new", "racing", "--into", tmp_path).exit_code == 2
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    assert "did you mean `racing`" in cli("new", "racnig").stderr
