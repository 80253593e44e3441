"""Fitting a local model, and judging it against the one that it would replace."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from daybook.common.label_fields import NO_FIELDS, Fields
from daybook.common.tickets import Label, hash_text
from daybook.errors import ConfigError
from daybook.models.local.calibration import HeldOut
from daybook.models.local.fit_fields import count_columns, fit_fields
from daybook.models.local.learners import (
    FOLDS,
    cross_fit,
    fit_choice,
    fit_confidence,
    fit_embedding_scorer,
    fit_embedding_scorer_quickly,
    fit_logistic,
    fit_ngram_scorer,
    fit_ngram_scorer_quickly,
)
from daybook.models.local.model import Embedded, LocalModel, Metadata, Parts, embedder, embeddings_of
from daybook.models.local.ngrams import Array, Matrix, Vocabulary, family, normalise, script
from daybook.models.local.scoring import EmbeddingScorer, Trust, Urgencies, confidence_features
from daybook.models.local.settings import Local

MAX_CATEGORIES = 500
MAX_EXAMPLES = 50_000
MAX_CHARACTERS = 3_000_000  # of all examples together
_MAX_WEIGHTS = 5_000_000  # n-grams times categories
_MAX_NGRAMS = 200_000
_MIN_PER_CATEGORY = 20  # examples of each category that a sample takes first
_EMBEDDING_WEIGHTS = (6.0, 3.0, 1.0)
_QUICK_FOLDS, _QUICK_FROM = 3, 5000  # folds, and the texts from which a quick fit is good enough
_USUAL_TRUST = np.array([2.0, 1.0, 0.0])
_MOST_WEIGHED = 4000  # answers to which the weights of `Trust` are fitted

Examples = Sequence[tuple[str, Label]]


class Mended(NamedTuple):
    """The LLM's answer for a text, and the category that it has in the light of people's corrections."""

    answer: str
    category: str


def fit(
    examples: Examples,
    settings: Local,
    *,
    calibrate: bool,
    atypical: Collection[str] = (),
    mended: Mapping[str, Mended] | None = None,
    embedded: Embedded | None = None,
    fields: Fields = NO_FIELDS,
) -> LocalModel:
    """Fits redacted texts. Of a repeated text the last label counts, so put corrections last.

    `calibrate` says that an LLM takes the unsure tickets. `atypical` names the texts that are no fair sample of today's
    tickets and labels, such as those that the teacher saw only because an earlier model was unsure of them. They are
    trained on like any other, but left out of the calibration, which they would skew. From `mended` it learns when
    to overrule the LLM.
    """
    labels = _sample(_distinct(examples))
    texts = list(labels)
    categories, targets = np.unique([label.category for label in labels.values()], return_inverse=True)
    if not 2 <= len(categories) <= MAX_CATEGORIES:
        raise ConfigError(
            f"the local model needs examples of 2 to {MAX_CATEGORIES} categories, and has them of {len(categories)}; "
            "check classify.local.examples, or let the LLM label more tickets first"
        )
    encoder = embedder(settings.embeddings) if settings.embeddings else None
    families, scripts = np.array([family(text) for text in texts]), np.array([script(text) for text in texts])
    atypical_texts = {normalise(text) for text in atypical}
    typical = np.array([text not in atypical_texts for text in texts])
    quick = bool(mended) and len(texts) >= _QUICK_FROM  # people wait for a refit after corrections
    # By hash, so the same in every fit, and near-duplicates share a fold.
    folds = families % (_QUICK_FOLDS if quick else FOLDS)
    learn_wording = fit_ngram_scorer_quickly if quick else fit_ngram_scorer
    learn_meaning = fit_embedding_scorer_quickly if quick else fit_embedding_scorer

    # More threads inside a learner gain little, and starve the worker. The two learners do run side by side.
    with threadpool_limits(1), ThreadPoolExecutor(1) as beside:
        by_meaning = None
        if encoder:
            embeddings = embeddings_of(texts, encoder, embedded)
            by_meaning = beside.submit(lambda: cross_fit(learn_meaning, embeddings, targets, folds))
        vocabulary, vectors = Vocabulary.learn(
            texts, min(_MAX_NGRAMS, _MAX_WEIGHTS // (len(categories) + count_columns(fields)))
        )
        wording, scores = cross_fit(learn_wording, vectors, targets, folds)
        urgencies, urgent = _fit_urgency(vectors, np.array([label.urgency or "" for label in labels.values()]), folds)
        further = fit_fields(fields, vectors, list(labels.values()), folds, alone=not calibrate)
        meaning, mix = EmbeddingScorer(*np.zeros((5, 0))), np.zeros(2)
        if by_meaning:
            embedding_scorer, embedding_scores = by_meaning.result()
            for index, rows in enumerate(_by_script(scripts)):
                mix[index] = _best_embedding_weight(scores[rows], embedding_scores[rows], targets[rows])
            scores += mix[scripts, None] * embedding_scores
            meaning = embedding_scorer if mix.any() else meaning
        # From here on, each family of near-duplicates counts once: its members are not independent evidence.
        order = np.argsort(~typical, kind="stable")
        first = order[np.unique(families[order], return_index=True)[1]]
        guesses = scores[first].argmax(axis=1)
        wrong = guesses != targets[first]
        odds, confidence = _confidence_by_script(
            confidence_features(scores[first]), ~wrong, scripts[first], folds[first]
        )

    held_out = HeldOut(families[first], guesses, confidence, wrong, urgent[first], typical[first])
    fingerprint = encoder.fingerprint if encoder else np.zeros(0)
    facts = Metadata(np.array(calibrate), np.array(len(texts)), categories, odds, mix, fingerprint)
    held_out = further.joined(held_out, first) if calibrate else held_out
    model = LocalModel(Parts(facts, vocabulary, wording, meaning, urgencies, held_out, fields=further.scorer), settings)
    numbers = {name: number for number, name in enumerate(model.stats.categories)}
    pairs = {
        normalise(text): (numbers[answer], numbers[category])
        for text, (answer, category) in (mended or {}).items()
        if answer in numbers and category in numbers
    }
    if not pairs:
        return model
    unseen = [text for text in pairs if text not in labels]
    scores_of = dict(zip([*texts, *unseen], [*scores, *model.scores(unseen, embedded)], strict=True))
    trust = _fit_trust(np.array([scores_of[text] for text in pairs]), *np.array(list(pairs.values())).T)
    # The teacher is now the LLM as the model would overrule it: that is the label which a text gets if it is sent.
    answers = np.array([pairs[texts[row]][0] if texts[row] in pairs else -1 for row in first])
    wrong = np.where(answers >= 0, guesses != trust.chances(scores[first], answers).argmax(axis=1), wrong)
    return LocalModel(
        model.parts._replace(trust=trust, held_out=held_out._replace(wrong=wrong | further.wrong[first])), settings
    )


def sampled(examples: Examples) -> Collection[str]:
    """The normalised texts that a fit would use."""
    return _sample(_distinct(examples)).keys()


def no_worse(new: LocalModel, old: LocalModel, examples: Examples) -> bool:
    """Whether `new`, fitted on `examples`, may replace `old`: it must not trail by more than a standard error.

    Both are judged on the same examples, and neither on what it was trained on: for those, a model's held-out guess
    from its own fit stands in.
    """
    labels = _distinct(examples)
    texts = {family(text): text for text in reversed(labels)}
    new_guesses, old_guesses = _held_out_guesses(new), _held_out_guesses(old)
    held = new.parts.held_out
    test_families = [key for key in held.family[held.typical].tolist() if key in texts]
    unseen = [key for key in test_families if key not in old_guesses]
    for key, guess in zip(unseen, old.predict([texts[key] for key in unseen]), strict=True):
        old_guesses[key] = guess.label.category
    truth = np.array([labels[texts[key]].category for key in test_families])
    new_right = np.array([new_guesses[key] for key in test_families]) == truth
    old_right = np.array([old_guesses[key] for key in test_families]) == truth
    return not _significantly_better(old_right, new_right, standard_errors=1)


def _held_out_guesses(model: LocalModel) -> dict[int, str]:
    held = model.parts.held_out
    return dict(zip(held.family.tolist(), model.parts.facts.categories[held.guess].tolist(), strict=True))


def _significantly_better(right: Array, other_right: Array, *, standard_errors: float) -> bool:
    """McNemar's test: whether the first is right more often than the other, by more than `standard_errors`."""
    won, lost = (right & ~other_right).sum(), (other_right & ~right).sum()
    return bool(won - lost > standard_errors * np.sqrt(won + lost))


def _distinct(examples: Examples) -> dict[str, Label]:
    """Each normalised text's last label, in an order that is random yet the same every time."""
    labels = {normalise(text): label for text, label in examples}
    return {text: labels[text] for text in sorted(labels, key=hash_text) if text}


def _sample(labels: dict[str, Label]) -> dict[str, Label]:
    """As many as the limits allow, with rare categories kept."""
    seen: Counter[str] = Counter()
    rank = {}
    for text, label in labels.items():
        seen[label.category] += 1
        rank[text] = min(seen[label.category], _MIN_PER_CATEGORY + 1)
    queue = sorted(labels, key=rank.__getitem__)[:MAX_EXAMPLES]
    kept = set(queue[: (np.cumsum([len(text) for text in queue]) <= MAX_CHARACTERS).sum()])
    return {text: label for text, label in labels.items() if text in kept}


def _by_script(scripts: Array) -> tuple[Array, Array]:
    return scripts == 0, scripts == 1


def _best_embedding_weight(scores: Array, embedding_scores: Array, targets: Array) -> float:
    """The weight for the embeddings' scores: none unless they clearly help, as an English model will not in Chinese."""
    right = {mix: (scores + mix * embedding_scores).argmax(axis=1) == targets for mix in (*_EMBEDDING_WEIGHTS, 0.0)}
    best = max(right, key=lambda mix: right[mix].sum())
    return best if _significantly_better(right[best], right[0.0], standard_errors=2) else 0.0


def _confidence_by_script(features: Array, right: Array, scripts: Array, folds: Array) -> tuple[Array, Array]:
    """Each script's logistic weights for confidence, and each row's confidence by weights fitted without its fold."""
    confidence = np.zeros(len(right))
    for rows in _by_script(scripts):
        for fold in np.unique(folds[rows]):
            held = rows & (folds == fold)
            confidence[held] = expit(features[held] @ fit_confidence(features[rows & ~held], right[rows & ~held]))
    return np.array([fit_confidence(features[rows], right[rows]) for rows in _by_script(scripts)]), confidence


def _fit_trust(scores: Array, answers: Array, targets: Array) -> Trust:
    """`scores` are by a model that has not seen the texts."""
    counts = np.zeros((scores.shape[1], scores.shape[1]), np.float32)
    np.add.at(counts, (answers, targets), 1)
    # A mistake that was seen once may be a careless correction, and any answer can be right.
    counts = (counts - 1).clip(0) + np.eye(len(counts), dtype=np.float32)
    trust = Trust(counts / counts.sum(axis=0), _USUAL_TRUST)
    rows = np.flatnonzero(counts[answers, targets])
    rows = rows[:: len(rows) // _MOST_WEIGHED + 1]
    return trust._replace(weights=fit_choice(trust.evidence(scores[rows], answers[rows]), targets[rows], _USUAL_TRUST))


def _fit_urgency(vectors: Matrix, given: Array, folds: Array) -> tuple[Urgencies, Array]:
    """A model of urgency, and which examples it predicts as likely to be high when they are held out."""
    rated = given != ""
    if len(set(given[rated])) < 2 or rated.sum() < min(50, len(given) / 2):
        # Too little to rate every ticket by, as when only the urgent ones are marked: a blank is then an answer too.
        rated[:] = True
    levels, targets = np.unique(given[rated]), np.full(len(given), -1)
    targets[rated] = np.searchsorted(levels, given[rated])
    linear, scores = cross_fit(fit_ngram_scorer, vectors, targets, folds)
    features = np.column_stack([np.ones(len(given)), scores[:, levels == "high"].sum(axis=1)])
    odds = fit_logistic(features[rated], given[rated] == "high", no=[1, -1], yes=[1, 1])
    urgencies = Urgencies(linear.weights, linear.bias, levels, odds)
    _, likely_high = urgencies.predict(scores)
    return urgencies, likely_high
