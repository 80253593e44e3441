import subprocess
import sys


def test_reading_the_ledger_does_not_wait_for_temporals_sdk():
    code = "import sys, daybook_cli.commands.ledger; print('temporalio' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_neither_the_client_nor_a_worker_loads_sqlalchemy():
    code = "import sys, daybook.client.client, worker.process; print('sqlalchemy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
