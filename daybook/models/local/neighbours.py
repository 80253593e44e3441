"""A graph that joins each text to those most like it, along which labels spread."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import rel_entr
from sklearn.utils.extmath import randomized_svd

from daybook.models.local.ngrams import Array, Matrix, Vocabulary, family, normalise, script

_NEIGHBOURS = 10
_NGRAMS = 35_000
_DOUBTING = 5  # made-up texts of the usual mix, beside those that have an n-gram
_DIMENSIONS = 256  # that n-grams are reduced to
_EMBEDDING_WEIGHT = 1.6  # beside 1 for the n-grams
_ANSWER_WEIGHT = 0.35  # texts that got the same answer are more alike, even where it is wrong
_CHUNK = 256  # texts compared with all others at once, which bounds memory
_TRIED = 1000  # texts on which embeddings are compared with n-grams
_KEPT = 8  # graphs, of about 1 MB for 10,000 texts


class Graph(NamedTuple):
    """Texts that differ only in digits and punctuation, and have the same answer, share a node. It holds no text."""

    nodes: Array  # by text
    first: Array  # by node: its first text
    weights: Matrix  # by node: those of its neighbours, which add up to 1


_latest: dict[bytes, Graph] = {}


def one_hot(numbers: Array, count: int) -> Array:
    """The row of -1 is all zeros."""
    return np.eye(count + 1, count, dtype=np.float32)[numbers]


def graph_of(texts: Sequence[str], answers: Array, groups: Array, embeddings: Array | None) -> Graph:
    """`groups` numbers the texts' categories, also where the answer is -1.

    It takes seconds, and correcting an answer does not change it. So the latest are kept for a review's next round.
    """
    global _latest
    given = sha256("\0".join(texts).encode())
    given.update(np.stack([answers, groups]).data)
    given.update(b"" if embeddings is None else embeddings.tobytes())
    graph = _latest.get(given.digest()) or _build(texts, answers, groups, embeddings)
    _latest = dict([*_latest.items(), (given.digest(), graph)][-_KEPT:])
    return graph


def _build(texts: Sequence[str], answers: Array, groups: Array, embeddings: Array | None) -> Graph:
    texts = [normalise(text) for text in texts]
    keys = np.column_stack([[family(text) for text in texts], answers])
    _, first, nodes = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    of_nodes = None if embeddings is None else embeddings[first]
    return Graph(nodes, first, _link([texts[row] for row in first], groups[first], of_nodes))


def _link(texts: Sequence[str], groups: Array, embeddings: Array | None) -> Matrix:
    members = one_hot(groups, groups.max() + 1)
    space = _whiten(_reduce(texts, members), members)
    if embeddings is not None:
        meaning = _whiten(embeddings, members)
        scripts = np.array([script(text) for text in texts])
        for rows in (np.flatnonzero(scripts == number) for number in np.unique(scripts)):
            tried = rows[:: len(rows) // _TRIED + 1]
            if _purity(meaning, tried, groups) < _purity(space, tried, groups) - 0.02:  # as for a foreign language
                meaning[rows] = 0
        space = _unit(np.hstack([space, _EMBEDDING_WEIGHT * meaning]))
    nearest, likeness = _nearest(_unit(np.hstack([space, _ANSWER_WEIGHT * members])), np.arange(len(texts)))
    starts = np.arange(len(texts) + 1) * nearest.shape[1]
    weights = sparse.csr_array((likeness.clip(0).ravel() ** 3, nearest.ravel(), starts), (len(texts), len(texts)))
    weights = weights + weights.T + 0.01 * sparse.eye_array(len(texts))  # a text that is like no other keeps to itself
    return (sparse.diags_array(1 / weights.sum(axis=1)) @ weights).astype(np.float32).tocsr()


def spread(graph: Matrix, values: Array, *, steps: int, onward: float = 0.85) -> Array:
    """What a walk from each text finds, if after each step it goes on with the chance `onward`."""
    found, own = values, (1 - onward) * values
    for _ in range(steps):
        found = onward * (graph @ found) + own
    return found


def _reduce(texts: Sequence[str], members: Array) -> Array:
    _, vectors = Vocabulary.learn(texts, _NGRAMS)
    vectors = vectors.multiply(_telling(vectors, members)).tocsr()
    vectors = sparse.diags_array(1 / (np.sqrt(vectors.power(2).sum(axis=1)) + np.float32(1e-6))) @ vectors
    # With nearly as many dimensions as texts, the reduction would keep all of the noise.
    dimensions = min(_DIMENSIONS, len(texts) // 10 + 8, *vectors.shape)
    directions, sizes, _ = randomized_svd(vectors, dimensions, n_iter=1, random_state=0)
    return _unit(directions * sizes)


def _telling(vectors: Matrix, members: Array) -> Array:
    """How much each n-gram says about a text's group. Greetings and other filler say nothing."""
    counts, usual = vectors.sign().T @ members, members.mean(axis=0)
    shares = (counts + _DOUBTING * usual) / (counts.sum(axis=1, keepdims=True) + _DOUBTING)
    weights: Array = np.sqrt(rel_entr(shares, usual).sum(axis=1).clip(0) + 0.01)
    return weights


def _whiten(vectors: Array, members: Array) -> Array:
    """Plays down the directions in which texts of one group differ."""
    centres = members.T @ vectors / members.sum(axis=0).clip(1)[:, None]
    residuals = vectors - members @ centres
    variances, directions = np.linalg.eigh(residuals.T @ residuals / len(vectors))
    return _unit((vectors - vectors.mean(axis=0)) @ (directions / np.sqrt(variances + variances.mean() + 1e-6)))


def _unit(vectors: Array) -> Array:
    scaled: Array = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6)
    return scaled.astype(np.float32)


def _nearest(space: Array, rows: Array) -> tuple[Array, Array]:
    """The neighbours of these rows, and how alike they are."""
    count, nearest, likeness = min(_NEIGHBOURS, len(space)), [], []
    for chunk in np.array_split(rows, len(rows) // _CHUNK + 1):
        products = space[chunk] @ space.T
        products[np.arange(len(chunk)), chunk] = -1
        nearest.append(np.argpartition(products, -count, axis=1)[:, -count:].copy())
        likeness.append(np.take_along_axis(products, nearest[-1], axis=1))
    return np.vstack(nearest), np.vstack(likeness)


def _purity(space: Array, rows: Array, groups: Array) -> float:
    return float((groups[_nearest(space, rows)[0]] == groups[rows, None]).mean())
