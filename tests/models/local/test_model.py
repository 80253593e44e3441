import subprocess
import sys
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daybook.errors import ConfigError
from daybook.models.local.fit import fit
from daybook.models.local.model import LocalModel
from daybook.models.local.ngrams import Vocabulary
from daybook.models.local.settings import FORMAT, Local
from tests.models.local.made_up import texts, tickets


@pytest.fixture(scope="module")
def model():
    return fit(tickets(500, vague=0.2), Local(), calibrate=True)


def npz(**arrays):
    np.savez(file := BytesIO(), **arrays)
    return file.getvalue()


def test_a_stored_model_answers_as_before(model):
    loaded, new = LocalModel.from_bytes(model.to_bytes(), Local()), texts(tickets(300, 1, vague=0.2))
    assert (loaded.predict(new), loaded.stats) == (model.predict(new), model.stats)


def test_a_raised_agreement_holds_without_a_new_fit(model):
    assert model.stats.sure > 0.7
    assert LocalModel.from_bytes(model.to_bytes(), Local(agreement=0.999)).stats.sure == 0


def test_damaged_pickled_and_other_versions_are_refused_with_the_next_step(model):
    pickled = npz(format=np.array(FORMAT, object))
    for data in (b"", b"no model", model.to_bytes()[:-100], pickled, npz(format=FORMAT), npz(format=FORMAT + 1)):
        with pytest.raises(ConfigError, match="daybook train"):
            LocalModel.from_bytes(data, Local())


def test_hashes_stay_as_stored_models_know_them():
    vocabulary, _ = Vocabulary.learn(["退"], 10)
    assert (FORMAT, vocabulary.hashes.tolist()) == (2, [195309608, 700328204, 1053678755, 1067084422])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.text(), max_size=4))
def test_any_text_gets_a_guess_that_its_neighbours_do_not_change(model, batch):
    guesses = model.predict(batch)
    assert guesses == [model.predict([text])[0] for text in batch]
    assert all(0 <= guess.label.confidence <= 1 for guess in guesses)


def test_predicting_needs_no_heavy_library():
    imports = "import sys, daybook.models.local.model, daybook.models.local.drift"
    code = imports + "; print({'sklearn', 'onnxruntime'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
