import os
import shutil
from functools import partial

import pytest

from tests.export import engines
from tests.support import require


@pytest.fixture(scope="session")
def postgres():
    """`.ci/postgres` starts a server for these tests."""
    import psycopg

    dsn = require(os.environ.get("ODDSMITH_TEST_POSTGRES"), "A PostgreSQL server in ODDSMITH_TEST_POSTGRES")
    with psycopg.connect(dsn, autocommit=True) as connection:
        yield connection


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "python", "onnx", "pmml"])
def engine(request, tmp_path):
    match request.param:
        case "postgres":
            return partial(engines.in_postgres, request.getfixturevalue("postgres"))
        case "python":
            return partial(engines.in_python, tmp_path)
        case "pmml":
            require(shutil.which("java"), "Java")
    return getattr(engines, f"in_{request.param}")
