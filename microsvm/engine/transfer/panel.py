"""How far to trust a panel's calls. Its ranks mean the same on any platform, but fit the classes less well on some."""

from dataclasses import dataclass, replace

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.multiclass import Scores
from microsvm.engine.preprocessing.features import Training
from microsvm.engine.stored import stored
from microsvm.engine.transfer.cohort import cohort_shifts
from microsvm.engine.transfer.portable import ClassSummary
from microsvm.engine.transfer.separation import Separation
from microsvm.engine.trust.confidence import softmax

# New samples of the training platform lie about this much further from their class than the training samples do.
USUAL_MISFIT = 2.5


@stored("panel")
@dataclass(frozen=True)
class PanelFit:
    summary: ClassSummary
    separation: Separation

    @classmethod
    def of(cls, training: Training, held_out: Scores) -> PanelFit:
        return cls(ClassSummary.of(training), Separation.of(held_out.by_class, training.labels))

    def shifted(self, scores: Scores) -> Scores:
        """By what the file as a whole shows."""
        unit, middle = self.separation.half_gap + 1e-9, self.separation.middle
        shifts = cohort_shifts(
            (scores.by_class - middle) / unit, self.separation.spread / unit, np.full(len(unit), 0.4)
        )
        return replace(scores, by_class=scores.by_class - shifts * unit, margin=None)

    def tempered(self, probabilities: Floats, ranks: Floats, predicted: Ints) -> Floats:
        """Nearer to a guess, the further a sample lies from its class."""
        misfit = np.mean((ranks.T - self.summary.means[predicted]) ** 2, axis=1)
        by_misfit = USUAL_MISFIT * (self.summary.variance.mean() + 1 / len(ranks)) / (misfit + 1e-300)
        # A failed array goes with a class by chance, but seldom by 2.5 standard errors.
        by_chance = np.maximum(self._correlations(ranks).max(axis=0), 0) ** 3 / min(2.5 / len(ranks) ** 0.5, 0.8) ** 3
        return softmax(np.log(probabilities + 1e-300) * np.minimum(by_misfit, by_chance).clip(0, 1)[:, None])

    def excludes(self, ranks: Floats) -> Mask:
        """Samples whose order runs against that of every class."""
        return self._correlations(ranks).max(axis=0) < -0.5

    def _correlations(self, ranks: Floats) -> Floats:
        """Classes x samples."""
        means, ranks = (part - part.mean(axis=0) for part in (self.summary.means.T, ranks))
        return means.T @ ranks / (np.outer(np.linalg.norm(means, axis=0), np.linalg.norm(ranks, axis=0)) + 1e-300)
