"""What each text's category probably is, when people's labels are the truth and a model is a fallible witness."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from daybook.models.local.learners import choice_covariance, fit_choice
from daybook.models.local.neighbours import graph_of, one_hot, spread
from daybook.models.local.ngrams import Array

REACH = 8  # the weight that one correction shares out among its neighbours
_ANSWERS_WEIGHT = 0.1  # of the answers around a text, beside the corrections that reach it
_USUAL_WEIGHTS = np.array([2.0, 0.0, 1.5])  # of `_evidence`, until corrections show better ones
_FOLDS = 8
_MOST_JUDGED = 4000  # corrections by which the evidence is weighed
_UNCHECKED = 1000  # answers that stand in for the confirmations which people have not given
_FEW, _PER_MISTAKE = 5, 2  # confirmations that they count as: in any case, and for each mistake that lacks one
_WRONG = 0.1  # the share of wrong answers that is presumed where people mark only mistakes
_STANDARD_ERRORS = 1.5  # by which a category's log odds must pass those of the answer


class Case(NamedTuple):
    """A text, with a model's answer, a person's correction, or both."""

    text: str
    answer: str | None
    correction: str | None = None


class Beliefs:
    def __init__(self, cases: Sequence[Case], embeddings: Array | None = None) -> None:
        self.categories = sorted({name for case in cases for name in (case.answer, case.correction) if name})
        numbers: dict[str | None, int] = {None: -1} | {name: number for number, name in enumerate(self.categories)}
        answers = np.array([numbers[case.answer] for case in cases])
        self._corrections = np.array([numbers[case.correction] for case in cases])
        groups = np.where(answers >= 0, answers, self._corrections)
        with threadpool_limits(1):
            self.nodes, first, self.graph = graph_of([case.text for case in cases], answers, groups, embeddings)
            self.answers = answers[first]
            self._own = one_hot(self.answers, len(self.categories))
            self._around = spread(self.graph, self._own, steps=10, onward=0.8)
            corrected = np.flatnonzero(self._corrections >= 0)
            self.support = self._spread_corrections(corrected)
            """By node and category: how much of people's labels reaches it."""
            evidence = self._evidence(self.support, np.arange(len(first)))
            weights, covariance = self._weigh(corrected)
            self.chances: Array = softmax(evidence @ weights.astype(np.float32), axis=1)
            """By node and category."""
            self._proven = self._is_proven(evidence, weights, covariance)

    def mended(self) -> list[str]:
        """Each case's category. An answer gives way to corrections of its own node, or to a proven category."""
        believed = np.where(self._proven, self.chances.argmax(axis=1), self.answers)
        corrected = self._corrections >= 0
        votes = 0.5 * self._own  # the answer breaks a tie
        np.add.at(votes, (self.nodes[corrected], self._corrections[corrected]), 1)
        believed = np.where(votes.max(axis=1) >= 1, votes.argmax(axis=1), believed)
        return [self.categories[number] for number in np.where(corrected, self._corrections, believed[self.nodes])]

    def ranked(self, case: int) -> list[str]:
        """The categories, the likeliest first."""
        return [self.categories[number] for number in np.argsort(-self.chances[self.nodes[case]])]

    def _spread_corrections(self, cases: Array) -> Array:
        seeds = np.zeros_like(self._own)
        np.add.at(seeds, (self.nodes[cases], self._corrections[cases]), REACH)
        return spread(self.graph, seeds, steps=15)

    def _evidence(self, support: Array, nodes: Array) -> Array:
        """By node and category: its own answer, the answers around it, and those together with the corrections."""
        around, support = self._around[nodes], support[nodes]
        together = (support + _ANSWERS_WEIGHT * around) / (support.sum(axis=1, keepdims=True) + _ANSWERS_WEIGHT)
        return np.stack([self._own[nodes], np.log(around + 0.003), np.log(together + 0.003)], axis=2)

    def _is_proven(self, evidence: Array, weights: Array, covariance: Array) -> Array:
        """By node: whether its likeliest category clearly beats its answer, also if the weights are somewhat off.

        People's labels nearby must support that category more, too.
        """
        nodes, best = np.arange(len(self.answers)), self.chances.argmax(axis=1)
        lead = evidence[nodes, best] - evidence[nodes, self.answers]
        error = np.sqrt((lead @ covariance * lead).sum(axis=1))
        is_clear = lead @ weights > _STANDARD_ERRORS * error
        proven: Array = is_clear & (self.support[nodes, best] > self.support[nodes, self.answers])
        return proven

    def _weigh(self, corrected: Array) -> tuple[Array, Array]:
        """The weights under which the evidence best foretells corrections that it has not seen; their covariance."""
        judged = corrected[self.answers[self.nodes[corrected]] >= 0]
        judged = judged[:: len(judged) // _MOST_JUDGED + 1]
        nodes, truth = self.nodes[judged], self._corrections[judged]
        unchecked, shares = self._presumed_right(nodes, truth)
        shares = np.append(np.ones(len(nodes)), shares)
        nodes, truth = np.append(nodes, unchecked), np.append(truth, self.answers[unchecked])
        evidence = np.zeros((len(nodes), len(self.categories), len(_USUAL_WEIGHTS)))
        for fold in np.unique(nodes % _FOLDS):
            support = self._spread_corrections(corrected[self.nodes[corrected] % _FOLDS != fold])
            evidence[nodes % _FOLDS == fold] = self._evidence(support, nodes[nodes % _FOLDS == fold])
        weights = fit_choice(evidence, truth, _USUAL_WEIGHTS, shares) if len(nodes) else _USUAL_WEIGHTS
        return weights, choice_covariance(evidence, weights, shares)

    def _presumed_right(self, judged: Array, truth: Array) -> tuple[Array, Array]:
        """Nodes that nobody has checked, and how much each counts as a confirmation of its answer.

        People who mark only mistakes would make the model look always wrong. So each mistake beyond the confirmations
        calls for several of these, and for more where so many are marked that few can be left.
        """
        unchecked = np.setdiff1d(np.flatnonzero(self.answers >= 0), judged)
        if not (len(judged) and len(unchecked)):
            return unchecked[:0], np.zeros(0)
        mistaken = self.answers[judged][truth != self.answers[judged]]
        excess = max(0, 2 * len(mistaken) - len(judged))
        unmarked = max(0.1, 1 - excess / (_WRONG * len(self.answers)))
        total = _FEW + _PER_MISTAKE * excess / unmarked
        unchecked = unchecked[:: len(unchecked) // _UNCHECKED + 1]
        # Half go to the answers in which the mistakes were found, since people may have looked at no others.
        found, given = (np.bincount(one, minlength=len(self.categories)) for one in (mistaken, self.answers[unchecked]))
        shares = (found / given.clip(1))[self.answers[unchecked]]
        shares = shares + (shares.mean() or 1)
        return unchecked, total * shares / shares.sum()
