"""Cross-validated accuracy of a ridge classifier, for a batch of particles at once."""

import numpy as np
import torch
from torch import Tensor

from lit_models.elm import linalg
from lit_models.elm.linalg import product


class Folds:
    """Stratified folds. `order` arranges the rows so that each fold is one stretch of them."""

    def __init__(self, y: Tensor, n_classes: int, k: int, rng: np.random.Generator) -> None:
        dealt = np.lexsort((rng.random(len(y)), y.cpu().numpy()))
        folds = [dealt[i::k] for i in range(min(k, len(y)))]
        self.sizes = [len(fold) for fold in folds]
        self.order = torch.from_numpy(np.concatenate(folds)).to(y.device)
        self.y = y[self.order]
        self.targets = torch.nn.functional.one_hot(self.y, n_classes)

    def accuracy(self, h: Tensor, ridge: float) -> Tensor:
        """(particles,), for features (particles, rows, units) in `order`, which it overwrites."""
        return (self.scores(h, ridge).argmax(-1) == self.y).double().mean(-1)

    def scores(self, h: Tensor, ridge: float) -> Tensor:
        """Each row's scores, from ridge regression with an intercept on the other folds."""
        h -= h.mean(-2, keepdim=True)
        return (self._dual if h.shape[-2] <= h.shape[-1] else self._primal)(h, ridge)

    def _primal(self, h: Tensor, ridge: float) -> Tensor:
        # Each fold's sums are taken once; the other folds' are the total less its own. A last
        # target of ones gives the features' sums.
        parts = h.split(self.sizes, -2)
        targets = torch.nn.functional.pad(self.targets, (0, 1), value=1).to(h).split(self.sizes)
        grams = [product(part.mT, part) for part in parts]
        moments = [product(part.mT, t) for part, t in zip(parts, targets, strict=True)]
        counts = [t.sum(0) for t in targets]
        all_gram, all_moment, all_count = (sum(s[1:], s[0]) for s in (grams, moments, counts))
        scores = []
        for part, gram, moment, count in zip(parts, grams, moments, counts, strict=True):
            gram = torch.sub(all_gram, gram, out=gram)
            moment, count = all_moment - moment, all_count - count
            sums, shares = moment[..., -1:], count[:-1] / count[-1]
            mean = sums.mT / count[-1]
            lower = linalg.factor(gram.addcmul_(sums, mean, value=-1), ridge)
            weight = linalg.solve(lower, moment[..., :-1] - sums * shares)
            scores.append(product(part, weight) + (shares - mean @ weight))
        return torch.cat(scores, -2)

    def _dual(self, h: Tensor, ridge: float) -> Tensor:
        # With M the inverse of the kernel matrix plus the ridge, less the intercept's part, a
        # fold's residuals are M[fold, fold]^-1 (M targets)[fold].
        inverse = torch.cholesky_inverse(linalg.factor(product(h, h.mT), ridge).double())
        ones = inverse.sum(-1, keepdim=True)
        inverse -= ones * ones.mT / ones.sum(-2, keepdim=True)
        targets = self.targets.to(inverse)
        solution, ends = inverse @ targets, np.cumsum(self.sizes).tolist()
        folds = [slice(end - size, end) for end, size in zip(ends, self.sizes, strict=True)]
        residuals = [torch.linalg.solve(inverse[..., f, f], solution[..., f, :]) for f in folds]
        return targets - torch.cat(residuals, -2)
