"""The learning algorithms. Each takes targets as numbers below `count`, and copes with any of them being absent."""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from daybook.models.local.ngrams import Array, Matrix
from daybook.models.local.scoring import EmbeddingScorer, Linear

FOLDS = 5
_DIRECTIONS = 24  # of a category's subspace
_ABSENT = -2  # the n-gram score of a category without examples
_RIVALS, _OTHERS_EVERY = 0.2, 20  # the share of texts most like a category, and how many others go to one that is used
_RIVALS_FROM = 20  # categories; with fewer, most texts are rivals
_CARELESS = 0.05  # the share of labels that may be anything
_PULL = 0.5  # of a choice's weights towards the usual ones

Scorer = TypeVar("Scorer", Linear, EmbeddingScorer)


def cross_fit(
    learn: Callable[[Matrix, Array, int], Scorer], vectors: Matrix, targets: Array, folds: Array
) -> tuple[Scorer, Array]:
    """A model of all rows whose target is not -1, and every row's scores by a model that never saw its fold."""
    count, known = targets.max() + 1, targets >= 0
    scores = np.zeros((len(targets), count), np.float32)
    for fold in np.unique(folds):
        if (training := known & (folds != fold)).any():
            scores[folds == fold] = learn(vectors[training], targets[training], count).scores(vectors[folds == fold])
    return learn(vectors[known], targets[known], count), scores


def _linear(estimator: Any, vectors: Matrix, targets: Array, count: int, absent: float) -> Linear:
    weights, bias = np.zeros((vectors.shape[1], count), np.float32), np.full(count, absent, np.float32)
    seen = np.unique(targets)
    bias[seen] = 0
    if len(seen) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the held-out figures say how good the fit is
            warnings.filterwarnings("ignore", "The number of unique classes")
            estimator.fit(vectors, targets)
        signs = [-1, 1] if len(seen) == 2 else 1
        weights[:, seen], bias[seen] = estimator.coef_.T * signs, estimator.intercept_ * signs
    return Linear(_quantise(weights), bias)


def _quantise(weights: Array) -> Array:
    """Rounded to 511 steps, so that a stored model compresses well."""
    step = np.abs(weights).max() / 255 or np.float32(1)
    rounded: Array = np.round(weights / step) * step + 0  # adding 0 turns -0.0 into 0.0
    return rounded


def _svm() -> LinearSVC:
    return LinearSVC(C=1.4, dual=True, tol=0.5, random_state=0)


def fit_ngram_scorer(vectors: Matrix, targets: Array, count: int) -> Linear:
    return _linear(_svm(), vectors, targets, count, absent=_ABSENT)


def fit_ngram_scorer_quickly(vectors: Matrix, targets: Array, count: int) -> Linear:
    """Nearly the same in half the time: each category is told only from its rivals, and from a few other texts."""
    if count < _RIVALS_FROM:
        return fit_ngram_scorer(vectors, targets, count)
    members = np.eye(count, dtype=np.float32)[targets]
    centres = vectors.T @ (members / members.sum(axis=0).clip(1))
    likeness = vectors @ normalize(centres - centres.mean(axis=1, keepdims=True), axis=0)
    likeness -= likeness.max(axis=1, keepdims=True) / 2  # a text that has a clear home is no rival
    used = (members > 0) | (likeness >= np.quantile(likeness, 1 - _RIVALS, axis=0))
    used[::_OTHERS_EVERY] = True
    weights, bias = np.zeros((count, vectors.shape[1]), np.float32), np.full(count, _ABSENT, np.float32)
    for target in np.unique(targets):
        rows = used[:, target]
        own = _linear(_svm(), vectors[rows], (targets[rows] == target).astype(int), 2, absent=_ABSENT)
        weights[target], bias[target] = own.weights[:, 1], own.bias[1]
    return Linear(_quantise(np.ascontiguousarray(weights.T)), bias)


def fit_embedding_scorer(embeddings: Array, targets: Array, count: int, steps: int = 60) -> EmbeddingScorer:
    centre, size = embeddings.mean(axis=0), embeddings.shape[1]
    weights, bias = _linear(LogisticRegression(C=30, max_iter=steps), embeddings - centre, targets, count, absent=-20)
    members = {target: embeddings[targets == target] for target in np.unique(targets)}
    # Whitening plays down the directions in which texts of one category differ.
    residuals = np.concatenate([rows - rows.mean(axis=0) for rows in members.values()])
    eigenvalues, eigenvectors = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    whitening = eigenvectors / np.sqrt(eigenvalues + eigenvalues.mean() + 1e-6)
    meaning = EmbeddingScorer(
        weights / 24, bias / 24, centre, whitening, np.zeros((size, count, _DIRECTIONS), np.float32)
    )
    for target, rows in members.items():
        _, singular_values, directions = np.linalg.svd(meaning.whiten(rows), full_matrices=False)
        variance = singular_values[:_DIRECTIONS] ** 2 / len(rows)
        shrinkage = np.sqrt(variance / (variance + 0.02))
        meaning.subspaces[:, target, : len(shrinkage)] = directions[:_DIRECTIONS].T * shrinkage
    return meaning._replace(subspaces=_quantise(meaning.subspaces))


def fit_embedding_scorer_quickly(embeddings: Array, targets: Array, count: int) -> EmbeddingScorer:
    return fit_embedding_scorer(embeddings, targets, count, steps=25)


def fit_logistic(features: Array, outcomes: Array, *, no: list[float], yes: list[float]) -> Array:
    """Logistic weights. One made-up row of each outcome gives them the right slope where real rows are few or alike."""
    anchors = np.zeros((2, features.shape[1]))
    anchors[:, : len(no)] = no, yes
    regression = LogisticRegression(C=10, fit_intercept=False, solver="newton-cholesky")
    odds: Array = regression.fit(np.vstack([features, anchors]), np.append(outcomes, [False, True])).coef_[0]
    return odds


def fit_confidence(features: Array, right: Array) -> Array:
    """Logistic weights that turn `confidence_features` into the chance that a guess is right."""
    return fit_logistic(features, right, no=[1, 0.5, 0, 0], yes=[1, 2, 2, 2])


def fit_choice(evidence: Array, chosen: Array, usual: Array, shares: Array | float = 1) -> Array:
    """Weights for the last axis of `evidence` (row, option, kind), under which each row's `chosen` option is likeliest.

    A row counts by its share. One that nothing explains is put down to carelessness, and so moves the weights little.
    """
    rows = np.arange(len(chosen))

    def loss(weights: Array) -> tuple[float, Array]:
        chances = softmax(evidence @ weights, axis=1)
        careful = (1 - _CARELESS) * chances[rows, chosen]
        either = careful + _CARELESS / evidence.shape[1]
        surprise = evidence[rows, chosen] - np.einsum("ro,rok->rk", chances, evidence)
        return (
            _PULL * np.square(weights - usual).sum() - (shares * np.log(either)).sum(),
            2 * _PULL * (weights - usual) - (shares * careful / either) @ surprise,
        )

    weights: Array = minimize(loss, usual, jac=True, method="L-BFGS-B").x
    return weights


def choice_covariance(evidence: Array, weights: Array, shares: Array) -> Array:
    """How far the weights from `fit_choice` may be off, by Laplace's approximation."""
    chances = softmax(evidence @ weights, axis=1)
    centred = evidence - chances[:, None] @ evidence
    information = np.tensordot(centred * (shares[:, None] * chances)[:, :, None], centred, ((0, 1), (0, 1)))
    return np.linalg.inv(information + 2 * _PULL * np.eye(len(weights)))
