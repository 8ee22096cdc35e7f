import os
import shutil
from functools import partial
from importlib.util import find_spec
from urllib.parse import urlsplit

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


@pytest.fixture(scope="session")
def mariadb():
    """`.ci/mariadb` starts a server for these tests. Each process works in a database of its own."""
    dsn = require(os.environ.get("ODDSMITH_TEST_MARIADB"), "A MariaDB server in ODDSMITH_TEST_MARIADB")
    import pymysql

    parts, database = urlsplit(dsn), f"tests_{os.getpid()}"
    login = {"host": parts.hostname, "port": parts.port, "user": parts.username, "password": parts.password}
    with pymysql.connect(**login, autocommit=True) as connection:
        connection.query(f"CREATE DATABASE {database} CHARACTER SET utf8mb4")
        connection.select_db(database)
        yield connection
        connection.query(f"DROP DATABASE {database}")


@pytest.fixture(scope="session")
def jpmml():
    """Its Java process would outlive the tests."""
    require(shutil.which("java") and find_spec("jpmml_evaluator"), "JPMML")
    from jpmml_evaluator.py4j import Py4JBackend

    Py4JBackend.createGateway()
    yield
    Py4JBackend.destroyGateway()


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "mariadb", "python", "onnx", "pmml", "jpmml"])
def engine(request, tmp_path):
    match request.param:
        case "postgres" | "mariadb" as server:
            return partial(getattr(engines, f"in_{server}"), request.getfixturevalue(server))
        case "python":
            return partial(engines.in_python, tmp_path)
        case "pmml":
            require(shutil.which("java"), "Java")
        case "jpmml":
            request.getfixturevalue("jpmml")
    return getattr(engines, f"in_{request.param}")
