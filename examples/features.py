"""The fitness of features.ga. It needs scikit-learn."""

from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score

# Only the first five of the twenty columns bear on the target.
TABLE, TARGET = make_regression(200, 20, n_informative=5, noise=10, shuffle=False, random_state=1)
PRICE_OF_A_COLUMN = 0.002


def score(chosen):
    if not chosen.any():
        return 0.0
    return cross_val_score(Ridge(), TABLE[:, chosen], TARGET, cv=3).mean() - PRICE_OF_A_COLUMN * chosen.sum()
