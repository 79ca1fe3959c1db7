"""95% intervals. Samples that share a group are one patient, and repeats add none."""

from collections.abc import Sequence

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask

Interval = tuple[float, float]
Z = 1.959963984540054


def patients_in(groups: Ints) -> float:
    """Kish's effective number, for groups of unequal size."""
    sizes = np.bincount(groups)
    return float(sizes.sum() ** 2 / (sizes**2).sum()) if len(groups) else 0


def share_interval(share: float, patients: float) -> Interval:
    """Clopper and Pearson's."""
    from scipy.special import betaincinv

    right, wrong = share * patients, (1 - share) * patients
    return (
        float(betaincinv(right, wrong + 1, 0.025)) if right else 0.0,
        float(betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0,
    )


def mean_share_interval(shares: Floats, patients: Floats) -> Interval:
    """For the mean of independent shares: Wilson's intervals, with the reaches to each side added in quadrature."""
    pull = Z**2 / patients
    middle = (shares + pull / 2) / (1 + pull)
    half = np.sqrt(pull * shares * (1 - shares) + pull**2 / 4) / (1 + pull)
    down, up = (float(np.linalg.norm(middle + side * half - shares)) / len(shares) for side in (-1, 1))
    return max(float(shares.mean()) - down, 0), min(float(shares.mean()) + up, 1)


def auc_influence(scores: Floats, positive: Mask, groups: Ints) -> Floats:
    """What each sample adds to the error of the AUC (DeLong, DeLong and Clarke-Pearson 1988)."""
    influence = np.zeros(len(scores))
    for side, sign in ((positive, 1), (~positive, -1)):
        own, others = scores[side], np.sort(scores[~side])
        beaten = (others.searchsorted(own, "left") + others.searchsorted(own, "right")) / (2 * len(others))
        patients = len(np.unique(groups[side]))
        influence[side] = sign * (beaten - beaten.mean()) / len(own) * (patients / max(patients - 1, 1)) ** 0.5
    return influence


def normal_interval(estimate: float, influence: Floats, groups: Ints, inflation: float) -> Interval:
    """A patient's samples err together (Obuchowski 1997)."""
    reach = Z * float(np.linalg.norm(np.bincount(groups, influence))) * inflation**0.5
    return estimate - reach, estimate + reach


def student_factor(sides: Sequence[tuple[float, float]]) -> float:
    """How much wider t is than z, by Satterthwaite's degrees of freedom: a few patients hardly show their variance."""
    from scipy.special import stdtrit

    sizes = np.maximum(np.ravel(sides), 2)
    return float(stdtrit(np.sum(1 / sizes) ** 2 / np.sum(1 / (sizes**2 * (sizes - 1))), 0.975)) / Z


def within_ends(area: float, plain: Interval, sides: Sequence[tuple[float, float]]) -> Interval:
    """An AUC's normal interval is too short near 0 and 1, so this is the same on the logit scale.

    At an end there is no variance to go by, and it is Newcombe's (2006), from the `sides`: the positive and the
    negative patients of each AUC in the mean.
    """
    if 0 < area < 1 and plain[1] - plain[0] > 1e-9:
        odds = np.exp(np.clip((np.array(plain) - area) / (area * (1 - area)), -50, 50)) * area / (1 - area)
        return float(odds[0] / (1 + odds[0])), float(odds[1] / (1 + odds[1]))
    true = np.linspace(0, 1, 2001)
    spread = (1 - true) / (2 - true) + true / (1 + true)
    variance = sum(true * (1 - true) * (1 + max((m + n) / 2 - 1, 0) * spread) / (m * n) for m, n in sides)
    allowed = true[(area - true) ** 2 <= Z**2 * variance / len(sides) ** 2]
    return float(allowed.min(initial=area)), float(allowed.max(initial=area))
