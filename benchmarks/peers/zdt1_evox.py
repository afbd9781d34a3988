"""NSGA-II on ZDT1 with EvoX on a GPU, without `torch.compile`. Each trial goes on from the last."""

import torch
from evox.algorithms import NSGA2
from evox.core import Problem
from evox.workflows import StdWorkflow

from benchmarks.trial import Sample, Trial

GENES = 30


class Zdt1(Problem):
    def evaluate(self, x: torch.Tensor) -> torch.Tensor:
        g = 1 + 9 * x[:, 1:].mean(1)
        return torch.stack([x[:, 0], g * (1 - (x[:, 0] / g).sqrt())], 1)


def loop(population: int, generations: int) -> Trial:
    torch.set_default_device("cuda")
    workflow = StdWorkflow(NSGA2(population, 2, torch.zeros(GENES), torch.ones(GENES)), Zdt1())
    workflow.init_step()

    def trial() -> Sample:
        for _ in range(generations):
            workflow.step()
        torch.cuda.synchronize()
        return Sample(generations)

    return trial
