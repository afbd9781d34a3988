"""Comparing seeded samples with the distributions that they should have."""

from collections import Counter

from scipy import stats

UNLIKELY = 1e-4


def assert_even(rows, expected):
    """The rows are those expected, each as often as it is listed there."""
    seen, shares = Counter(map(tuple, rows.tolist())), Counter(map(tuple, expected))
    assert seen.keys() == shares.keys()
    counts = [len(rows) * share / len(expected) for share in shares.values()]
    assert stats.chisquare([seen[row] for row in shares], counts).pvalue > UNLIKELY


def assert_same_distribution(children, expected):
    # Rounding makes a copied float32 gene equal to the float64 that it came from.
    for ours, theirs in zip(children.astype(float).round(6).T, expected.round(6).T, strict=True):
        assert stats.ks_2samp(ours, theirs, method="asymp").pvalue > UNLIKELY
