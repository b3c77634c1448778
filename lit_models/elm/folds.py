"""Cross-validated accuracy of a ridge classifier, for a batch of particles at once."""

import numpy as np
import torch
from torch import Tensor

from lit_models.data.plan import SplitPlan
from lit_models.elm import linalg
from lit_models.elm.linalg import product


class Folds:
    """The plan's folds. `order` arranges the rows so that each fold is one stretch of them."""

    def __init__(
        self, y: Tensor, plan: SplitPlan, n_classes: int, k: int, rng: np.random.Generator
    ) -> None:
        labels, seed = y.cpu().numpy(), int(rng.integers(2**31))
        everything = np.arange(len(y))
        # Where too few rows differ to hold any out, they are scored as they are trained on.
        splits = plan.for_validation(labels).folds(labels, k, seed) or [(everything, everything)]
        held = [rows for _, rows in splits]
        self.sizes = [len(rows) for rows in held]
        self.scored = sum(self.sizes)
        order = np.concatenate([*held, np.setdiff1d(everything, np.concatenate(held))])
        self.order = torch.from_numpy(order).to(y.device)
        self.y, self.plan = y[self.order], plan.take(order)
        self.targets = torch.nn.functional.one_hot(self.y, n_classes)
        # Where each fold trains on just the other folds, they share their sums.
        self.partition = all(
            len(train) + len(rows) == self.scored == len(y) for train, rows in splits
        )
        place = np.argsort(order)
        self.trained = [torch.from_numpy(place[train]).to(y.device) for train, _ in splits]

    def accuracy(self, h: Tensor, ridge: float) -> Tensor:
        """(particles,), for features (particles, rows, units) in `order`, which it overwrites."""
        return (self.scores(h, ridge).argmax(-1) == self.y[: self.scored]).double().mean(-1)

    def scores(self, h: Tensor, ridge: float) -> Tensor:
        """Each held-out row's scores, from ridge regression with an intercept."""
        h -= h.mean(-2, keepdim=True)
        if not self.partition:
            return self._one_by_one(h, ridge)
        return (self._dual if h.shape[-2] <= h.shape[-1] else self._primal)(h, ridge)

    def _one_by_one(self, h: Tensor, ridge: float) -> Tensor:
        scores = []
        parts = h[..., : self.scored, :].split(self.sizes, -2)
        for rows, part in zip(self.trained, parts, strict=True):
            own, targets = h[..., rows, :], self.targets[rows].to(h)
            mean, shares = own.mean(-2, keepdim=True), targets.mean(0)
            weight = linalg.ridge_solve(own.sub_(mean), targets - shares, ridge)
            scores.append(product(part - mean, weight) + shares)
        return torch.cat(scores, -2)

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
