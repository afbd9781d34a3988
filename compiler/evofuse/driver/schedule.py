"""The launches of a compiled program, as `evofuse ir --stage schedule` shows them."""

from typing import Any

from evofuse_runtime.abi.cuda import gpu_launches
from evofuse_runtime.abi.manifest import Launch, Manifest

STAGE = "schedule"
_PHASES = {"setup": "setup", "step": "generation", "finish": "finish"}


def _described(launch: Launch) -> dict[str, Any]:
    return {
        "kernel": launch.kernel,
        "items": launch.items,
        "width": launch.item_width,
        "repeats": None if launch.loops else launch.rounds,
        "conditional": launch.guard not in (None, *launch.loops),
        "strategy": launch.strategy,
        "reason": launch.reason,
        "file": launch.span and launch.span.file,
        "line": launch.span and launch.span.line,
    }


def _launches(manifest: Manifest, phase: str) -> list[dict[str, Any]]:
    """A launch that merges kernels lists them."""
    if manifest.target != "cuda":
        return list(map(_described, manifest.launches[phase]))
    return [
        _described(each.launch) | {"merges": [_described(kernel) for kernel in each.kernels if kernel.merged]}
        for each in gpu_launches(manifest, phase)
    ]


def schedule_json(manifest: Manifest) -> dict[str, list[dict[str, Any]]]:
    return {name: _launches(manifest, phase) for phase, name in _PHASES.items()}


def schedule_text(manifest: Manifest) -> str:
    lines = [f"{'kernel':<20}{'line':>6}{'items':>12}{'width':>7}{'repeats':>9}  strategy"]
    for phase, launches in schedule_json(manifest).items():
        lines.append(f"{phase}:")
        for row in launches:
            lines += [_line(row, "  "), *(_line(kernel, "  | ") for kernel in row.get("merges", ()))]
    return "\n".join(lines)


def _line(row: dict[str, Any], indent: str) -> str:
    repeats = "loop" if row["repeats"] is None else f"{'0 or ' * row['conditional']}{row['repeats']}"
    numbers = f"{row['line'] or '':>6}{row['items']:>12,}{row['width']:>7}{repeats:>9}"
    return f"{indent + row['kernel']:<20}{numbers}  {row['strategy']}"
