"""Native code loads wherever the system finds room for it."""

import subprocess
import sys

from support import build

# Leaves a few free pages far above all other free memory, and then loads the code.
SCATTERED = """
import mmap, sys
import llvmlite.binding
import evofuse_runtime

experiment = evofuse_runtime.load(sys.argv[1])
early = [mmap.mmap(-1, 1) for _ in range(3000)]
large = mmap.mmap(-1, 3 << 30, flags=mmap.MAP_PRIVATE, prot=0)
late = [mmap.mmap(-1, 1) for _ in range(3000)]
from evofuse_runtime.devices.cpu import _Code
loaded = []
for count in range(1, 12):
    for page in early[100 * count :][:count]:
        page.close()
    loaded.append(_Code(experiment.artifact.code))
print(experiment.run(threads=1).digest)
"""


def test_code_loads_into_a_scattered_address_space(tmp_path):
    experiment = build("pop = ga.init(8, ga.real(5, low=0, high=1)) |> ga.evaluate_population(minimize=sum)")
    experiment.save(tmp_path / "p.evx")
    done = subprocess.run([sys.executable, "-c", SCATTERED, tmp_path / "p.evx"], capture_output=True, text=True)
    assert done.stdout.strip() == experiment.run(threads=1).digest, done.stderr
