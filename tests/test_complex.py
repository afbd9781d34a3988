"""Complex numbers give the values of NumPy and `cmath`, and never lose their imaginary part."""

import builtins
import cmath
import json

import numpy as np
import pytest

from evofuse import UserError
from support import build, run

HEADER = """
import builtins
import cmath
import numpy as np
param one = 1.0
"""
RANDOM = np.random.default_rng(3)
VALUES = f"""
v = np.array({RANDOM.normal(size=7).tolist()}) * one
w = np.array({RANDOM.normal(size=7).tolist()}) * one
z, u, p = v + 1j * w, complex(0.5 * one, -2.0), 1.5 * one
m = np.outer(z[:3], z[3:]) + np.eye(3, 4)
cuts = np.array([-4, 0, 9, complex(-4.0, -0.0), 1e200 + 1e200j]) * one
long = np.sin(np.arange(131) ** 2 * one)
"""
ARITHMETIC = """
u + p; 1 - u; u * u; p / u; -z; z * u; z / z[::-1]; v / z; z**2; u**-3; z**0; 2**u; u ** np.arange(3)
m - z[3:]; z == z[1]; u != p; not u; z * [1, 2, 3, 4, 5, 6, 7]; v[:2] * [1j, 2]; z @ z; m @ v[:4]; v[:3] @ m
m @ m.conj().T; z.dot(v); v.dot(z); np.vdot(z, z); abs(u); np.abs(cuts); z.real; u.imag; v.imag; p.real; u.conjugate()
np.conj(v); np.angle(z); np.angle(v, deg=True); np.exp(u); np.log(u); np.log10(u); np.sqrt(u); np.sqrt(cuts)
np.sqrt(1 - (4 * one + 0j)); np.sin(u); np.cos(u); np.tan(u); np.sinh(u); np.cosh(u); np.tanh(u); np.tanh(u + 900)
np.arcsin(u); np.arccos(u); np.square(u); np.power(u, 2); np.add(u, 1); np.isnan(z * np.nan); cuts[:2] ** p
np.iscomplex(cuts); cmath.exp(u); cmath.sqrt(-p); cmath.log(u, 2); cmath.polar(u); cmath.rect(p, 2); cmath.phase(-p)
np.float32(v) * 2j; np.isreal(cuts); np.iscomplexobj(z); np.iscomplexobj(v); np.isrealobj(z); np.isrealobj(p)
cmath.log10(u); cmath.sin(u); cmath.cos(u); cmath.tan(u); cmath.sinh(u); cmath.cosh(u); cmath.tanh(u); cmath.asin(u)
cmath.acos(u); cmath.isnan(u * np.nan); cmath.isfinite(u); cmath.isinf(complex(p, np.inf)); cmath.tau * u; np.imag(z)
"""
ARRAYS = """
z[-1]; z[::-2]; m[1:, 2]; z[abs(z) > 1]; len(z); m.shape; np.sum(z); m.sum(axis=0); np.mean(m, 1); np.prod(z); m.prod(0)
np.cumsum(z); np.var(z); np.where(v > 0, z, 1); np.polyval([1, 2, 3], z); np.polyval(z, p); np.linalg.norm(z)
m.flatten(); np.concatenate([z, v]); np.roll(z, 2); np.diff(z); np.array([[1, u], [p, 2j]]); np.zeros(2, dtype=complex)
np.full(2, u); np.ones(2, complex); v.astype(complex); np.ones_like(z); np.zeros_like(v, dtype=np.complex128)
sum(a * a for a in z); np.array([a / u for a in z if a.real > 0]); np.convolve(z, v); np.linalg.solve(m[:, :3], z[:3])
np.round(z, 1)
"""
TRANSFORMS = """
np.fft.fft(z); np.fft.ifft(m, 2, 0, "ortho"); np.fft.rfft(long[:12]); np.fft.fft(long); np.fft.irfft(z[:4], 7)
np.fft.fft(v[:1]); np.fft.fftfreq(7, p); np.fft.rfftfreq(6); np.fft.fftshift(m); np.fft.ifftshift(v)
np.unwrap(5 * v); np.fft.fft2(m.real); np.fft.ifft2(m)
"""
STATEMENTS = [
    "r = 0\nfor n in range(7):\n    r += v[n] * np.exp(1j * n)",
    "r = v * 1\nfor _ in range(3):\n    r = r * u",
    "r = u if p > 0 else 2",
    "r = builtins.sum(z, 2)",
    "r = z.copy(); t = r; t *= z; t[1:] = t[:-1]",
    "r = z.copy(); r[abs(r) > 1] = 0; r[0] *= 1j; r.imag[2] = 5",
    "r = np.zeros((2, 7), dtype=complex)\nfor n, a in enumerate(z):\n    r[:, n] += a",
    "t = v.copy(); r = t + 0j; t[0] = 9",
]


def cases(text):
    return [f"r = {part.strip()}" for line in text.strip().splitlines() for part in line.split(";")]


@pytest.mark.parametrize("bodies", [cases(ARITHMETIC), cases(ARRAYS) + STATEMENTS, cases(TRANSFORMS)])
def test_values_are_numpys(bodies):
    lines = (f"{body}\noutput r{number} = r".replace("; ", "\n") for number, body in enumerate(bodies))
    outputs = run(HEADER + VALUES + "\n".join(lines)).outputs
    for number, body in enumerate(bodies):
        exec(VALUES + body, names := {"np": np, "cmath": cmath, "builtins": builtins, "one": 1.0})
        got, wanted = np.asarray(outputs[f"r{number}"]), np.asarray(names["r"])
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), body
        np.testing.assert_allclose(got, wanted, rtol=1e-12, atol=1e-13, err_msg=body)


@pytest.mark.parametrize(
    "body",
    [
        "r = float(u)",
        "r = z.astype(float)",
        "r = np.array(z, dtype=float)",
        "r = z < 1",
        "r = u // 2",
        "r = np.max(z)",
        "r = np.sort(z)",
        "r = np.median(z)",
        "import math\nr = math.exp(u)",
        "v[0] = u",
        "v += z",
        "r = [a for a in z] * 2",
        "r = ga.evaluate_population(ga.init(4, ga.real(2, 0, 1)), minimize=lambda x: x[0] * u)",
    ],
)
def test_what_needs_real_numbers_refuses(body):
    with pytest.raises(UserError, match=r"complex|imaginary"):
        build(HEADER + VALUES + body)


def test_an_output_is_saved_as_its_parts():
    result = run("output z = array([1 + 2j, 3])")
    assert json.loads(json.dumps(result.to_json()))["outputs"]["z"] == {"real": [1, 3], "imag": [2, 0]}
