"""The fitness of gym.ga. It needs Gymnasium."""

import gymnasium

ENVIRONMENT = gymnasium.make("Acrobot-v1", max_episode_steps=200)
SEEDS = (0, 1)  # Fixed, so that a genome always has the same fitness.


def reward(genome):
    weights, total = genome.reshape(3, 6), 0.0
    for seed in SEEDS:
        observation, _ = ENVIRONMENT.reset(seed=seed)
        ended = cut_off = False
        while not (ended or cut_off):
            observation, gained, ended, cut_off, _ = ENVIRONMENT.step(int((weights @ observation).argmax()))
            total += gained
    return total / len(SEEDS)
