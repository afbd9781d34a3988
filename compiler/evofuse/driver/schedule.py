"""The launches of a compiled program, as `evofuse ir --stage schedule` shows them."""

from typing import Any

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


def schedule_json(manifest: Manifest) -> dict[str, list[dict[str, Any]]]:
    return {name: list(map(_described, manifest.launches[phase])) for phase, name in _PHASES.items()}


def schedule_text(manifest: Manifest) -> str:
    lines = [f"{'kernel':<14}{'line':>6}{'items':>12}{'width':>7}{'repeats':>9}  strategy"]
    for phase, launches in schedule_json(manifest).items():
        lines.append(f"{phase}:")
        for row in launches:
            repeats = "loop" if row["repeats"] is None else f"{'0 or ' * row['conditional']}{row['repeats']}"
            numbers = f"{row['line'] or '':>6}{row['items']:>12,}{row['width']:>7}{repeats:>9}"
            lines.append(f"  {row['kernel']:<12}{numbers}  {row['strategy']}")
    return "\n".join(lines)
