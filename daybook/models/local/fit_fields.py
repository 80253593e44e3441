"""Learning a job's further fields, and making the local model's certainty that of the whole label."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from daybook.common.label_fields import Fields, LabelField, parts
from daybook.common.tickets import FieldValue, Label
from daybook.errors import ConfigError
from daybook.models.local.calibration import HeldOut
from daybook.models.local.fields import NO_FIELD_SCORER, SHARED_FEATURES, FieldScorer, chance_right
from daybook.models.local.learners import cross_fit, fit_confidence, fit_ngram_scorer
from daybook.models.local.ngrams import Array, Matrix
from daybook.models.local.scoring import Linear, confidence_features

_MAX_COLUMNS = 1000
_ENOUGH = 50  # texts that have a field, or else half of all texts
_NEVER = -9  # the score of a value that no text has


class _Head(NamedTuple):
    name: str
    kind: str
    values: list[str]
    linear: Linear
    odds: Array


class FittedFields(NamedTuple):
    """The arrays are by text, from fits that did not see its fold."""

    scorer: FieldScorer
    confidence: Array
    wrong: Array
    complete: Array  # it has every field, and every field was learned

    def joined(self, held: HeldOut, rows: Array) -> HeldOut:
        """A guess is wrong if any part of it is, and only complete labels can show how often that happens."""
        typical = held.typical & self.complete[rows]
        if not typical.any():
            return held if self.complete.all() else held._replace(confidence=np.zeros(len(rows)))
        confidence, wrong = held.confidence * self.confidence[rows], held.wrong | self.wrong[rows]
        return held._replace(confidence=confidence, wrong=wrong, typical=typical)


def count_columns(fields: Fields) -> int:
    count = sum(len(field.values) * (2 if field.any_of else 1) for field in fields.values())
    if count > _MAX_COLUMNS:
        raise ConfigError(
            f"the local model learns fields of up to {_MAX_COLUMNS:,} values in all, where those of an any_of count "
            f"twice, and the job has {count:,}; remove some, or classify.local"
        )
    return count


def fit_fields(fields: Fields, vectors: Matrix, labels: Sequence[Label], folds: Array, *, alone: bool) -> FittedFields:
    """A field that too few texts have is not learned. Nor, `alone`, is one where people have marked only one value."""
    heads, confidence = [], np.ones(len(labels))
    wrong, complete = np.zeros(len(labels), bool), np.ones(len(labels), bool)
    for name, field in fields.items():
        answers = [(label.fields or {}).get(name) for label in labels]
        known = np.array([answer is not None for answer in answers])
        different = {tuple(parts(answer)) for answer in answers if answer is not None}
        if known.sum() < min(_ENOUGH, len(labels) / 2) or (alone and len(different) < 2):
            complete[:] = False
            continue
        complete &= known
        for values, targets in _choices(field, answers):
            linear, scores = _fit(vectors, targets, folds, len(values))
            right = scores.argmax(axis=1) == targets
            features = confidence_features(scores[known])[:, :SHARED_FEATURES]
            odds = fit_confidence(features, right[known])
            heads.append(_Head(name, field.kind, values, linear, odds))
            confidence *= chance_right(scores, odds)
            wrong |= known & ~right
    return FittedFields(_scorer(heads) if heads else NO_FIELD_SCORER, confidence, wrong, complete)


def _choices(field: LabelField, answers: Sequence[FieldValue | None]) -> Iterator[tuple[list[str], Array]]:
    """For each head, its columns' values and each text's column, which is -1 where the text lacks the field."""
    given = [None if answer is None else parts(answer) for answer in answers]
    if field.one_of:
        yield field.one_of, np.array([-1 if one is None else field.one_of.index(one[0]) for one in given])
        return
    for value in field.any_of or ["yes"]:
        yield ["", value], np.array([-1 if one is None else int(value in one) for one in given])


def _fit(vectors: Matrix, targets: Array, folds: Array, columns: int) -> tuple[Linear, Array]:
    linear, scores = cross_fit(fit_ngram_scorer, vectors, targets, folds)
    after = (0, columns - len(linear.bias))
    bias = np.pad(linear.bias, after)
    unseen = ~np.isin(np.arange(columns), targets)
    scores = np.pad(scores, ((0, 0), after))
    bias[unseen] = scores[:, unseen] = _NEVER
    return Linear(np.pad(linear.weights, ((0, 0), after)), bias), scores


def _scorer(heads: Sequence[_Head]) -> FieldScorer:
    return FieldScorer(
        weights=np.hstack([head.linear.weights for head in heads]),
        bias=np.concatenate([head.linear.bias for head in heads]),
        values=np.concatenate([head.values for head in heads]),
        starts=np.cumsum([0, *(len(head.values) for head in heads[:-1])]),
        names=np.array([head.name for head in heads]),
        kinds=np.array([head.kind for head in heads]),
        odds=np.array([head.odds for head in heads]),
    )
