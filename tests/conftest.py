import pytest
from hypothesis import HealthCheck, settings

from daybook.http import Http
from daybook.servers.postgres.db import Database
from daybook.servers.postgres.migrate import migrate

pytest_plugins = ["tests.support.servers", "tests.support.app"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture
async def http():
    async with Http() as pool:
        yield pool


@pytest.fixture
async def db(database_url):
    async with Database(database_url) as db:
        await migrate(db)
        yield db
