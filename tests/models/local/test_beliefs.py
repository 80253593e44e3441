"""Corrections spread to the texts that are like them, and no further."""

import random
from io import BytesIO

import numpy as np
import pytest

from daybook.common.tickets import Label
from daybook.models.local.beliefs import Beliefs, Case
from daybook.models.local.fit import Mended, fit
from daybook.models.local.model import LocalModel
from daybook.models.local.questions import choose
from daybook.models.local.settings import Local
from tests.models.local.made_up import CHINESE, ENGLISH, texts, tickets


def answer(text, label, phrases):
    """One kind of ticket always gets the wrong category."""
    return "billing" if phrases["delivery"][0] in text else label.category


def reviewed(examples, answers, count, careless=0):
    cases = [Case(text, given) for text, given in zip(texts(examples), answers, strict=True)]
    asked = choose(Beliefs(cases), range(len(cases)), count, asked=[], unsure=[0] * len(cases))
    for case in asked:
        cases[case] = cases[case]._replace(correction=examples[case][1].category)
    for case in random.Random(0).sample(asked, careless):
        cases[case] = cases[case]._replace(correction="delivery" if cases[case].correction == "bug" else "bug")
    return Beliefs(cases).mended()


def mistakes(categories, examples):
    return sum(category != label.category for category, (_, label) in zip(categories, examples, strict=True))


@pytest.mark.parametrize("phrases", [ENGLISH, CHINESE], ids=["English", "Chinese"])
def test_a_review_mends_a_systematic_mistake_despite_careless_corrections(phrases):
    examples, new = tickets(1000, 0, phrases), tickets(400, 1, phrases)
    answers = [answer(*example, phrases) for example in examples]
    categories = reviewed(examples, answers, 100, careless=5)
    assert mistakes(categories, examples) < mistakes(answers, examples) / 4

    mended = dict(zip(texts(examples), map(Mended, answers, categories), strict=True))
    model = fit([(text, Label(one.category)) for text, one in mended.items()], Local(), calibrate=True, mended=mended)
    model = LocalModel.from_bytes(model.to_bytes(), Local())
    given = [answer(*example, phrases) for example in new]
    assert mistakes([label.category for label in model.judge(texts(new), given)], new) < mistakes(given, new) / 4
    assert model.expects("billing", "delivery") and not model.expects("delivery", "billing")
    assert model.judge(["anything"], ["a new category"]) == [Label("a new category")]


def test_an_llm_that_people_confirm_keeps_its_answers_even_where_the_texts_give_no_clue():
    examples = tickets(1000, vague=0.3)
    assert mistakes(reviewed(examples, [label.category for _, label in examples], 60), examples) <= 5


@pytest.mark.parametrize("confirming", [True, False])
def test_a_few_careless_corrections_spoil_no_other_answer_of_an_llm_that_is_right(confirming):
    examples = tickets(1000, vague=0.3)
    cases = [Case(text, label.category) for text, label in examples]
    cases[:5] = [case._replace(correction="delivery" if case.answer == "bug" else "bug") for case in cases[:5]]
    if confirming:
        cases[5:100] = [case._replace(correction=case.answer) for case in cases[5:100]]
    assert mistakes(Beliefs(cases).mended()[5:], examples[5:]) <= 2


def test_marking_only_mistakes_does_not_discredit_the_right_answers():
    examples = tickets(1000)
    answers = [answer(*example, ENGLISH) for example in examples]
    cases = [
        Case(text, given, label.category if given != label.category and number % 3 == 0 else None)
        for number, ((text, label), given) in enumerate(zip(examples, answers, strict=True))
    ]
    assert mistakes(Beliefs(cases).mended(), examples) < mistakes(answers, examples) / 4


def test_one_correction_mends_every_ticket_from_the_same_template():
    alike = [Case(f"order {number} never arrived", "billing") for number in range(200)]
    others = [Case(text, label.category) for text, label in tickets(200)]
    mended = Beliefs([alike[0]._replace(correction="delivery"), *alike[1:], *others]).mended()
    assert mended == ["delivery"] * 200 + [case.answer for case in others]


@pytest.mark.parametrize("words", [["a"], ["🙂", "1"], ["same"] * 3, ["", "one", "two"]])
def test_a_handful_of_odd_texts_is_enough(words):
    beliefs = Beliefs([Case(word, "bug") for word in words])
    assert beliefs.mended() == ["bug"] * len(words)
    assert len(choose(beliefs, range(len(words)), 5, asked=[], unsure=[0] * len(words))) == len(words)


def test_a_model_that_was_stored_without_trust_predicts_as_before_and_never_overrules():
    model, new = fit(tickets(200), Local(), calibrate=True), texts(tickets(20, 1))
    with np.load(BytesIO(model.to_bytes())) as arrays:
        np.savez(file := BytesIO(), **{name: arrays[name] for name in arrays if not name.startswith("trust.")})
    old = LocalModel.from_bytes(file.getvalue(), Local())
    assert old.predict(new) == model.predict(new)
    assert old.judge(new, ["bug"] * 20) == [Label("bug")] * 20


def test_texts_are_compared_again_only_if_they_or_their_answers_have_changed():
    cases = [Case(text, label.category) for text, label in tickets(60, 7, ENGLISH)]
    first, *others = cases
    wrong = next(case.answer for case in others if case.answer != first.answer)
    graph = Beliefs(cases).graph
    corrected = Beliefs([first._replace(correction=wrong), *others])
    assert corrected.graph is graph and corrected.mended()[0] == wrong
    changes = [first._replace(text="Something else"), first._replace(answer=wrong)]
    assert all(Beliefs([changed, *others]).graph is not graph for changed in changes)
    assert Beliefs(cases, np.random.default_rng(0).random((60, 8), np.float32)).graph is not graph
