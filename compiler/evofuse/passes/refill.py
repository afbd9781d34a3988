CURSOR = "team.cursor"
REFILLS = "refills"


def refill_lanes(module, kernels, lanes):
    pass
