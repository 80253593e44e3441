import pytest

from tests.chaos.run import run


@pytest.mark.timeout(400)
async def test_a_short_run_of_faults_loses_doubles_and_overspends_nothing(tmp_path):
    happened = await run(tmp_path, seed=1, faults=12)
    assert happened["all faults"] >= 12
    assert happened["faults"]["commit"], "the relay no longer recognises a commit"
