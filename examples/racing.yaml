# The racing experiment as a configuration. `evofuse translate` prints its pipeline.
ga_config:
  population_size: 64
  generations: 200
  selection:
    method: tournament
    tournament_size: 4
  crossover:
    method: uniform
    rate: 0.7
  mutation:
    method: gaussian
    rate: 0.12
    std: 0.05
    adaptive: true
  replacement:
    method: generational
    elitism: 4
  evaluation:
    parallel: true
    gpu: true
    early_termination: true
  logging:
    log_best_fitness: true
    log_mean_fitness: true
    log_diversity: true
    checkpoint_interval: 10
