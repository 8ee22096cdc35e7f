"""python -m benchmarks.service [--requests N]: single rows through `oddsmith serve` and through FastAPI.

Each server is one process on 127.0.0.1 under the same uvicorn, and one client asks again as soon as it is answered.
"""

import argparse
import itertools
import json
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pandas as pd
import psutil

from oddsmith.data import GERMAN_CREDIT

TARGET = "creditability"
WARM_UP, PEER_REQUESTS = 200, 1500


def loans():
    table = pd.read_csv(GERMAN_CREDIT)
    return table.drop(columns=TARGET), table[TARGET]


def peer_app():
    from fastapi import FastAPI
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = StandardScaler(), make_column_selector(dtype_include="number")
    encoder = make_column_transformer(numbers, remainder=OneHotEncoder(sparse_output=False))
    pipeline, app = make_pipeline(encoder, LogisticRegression()).fit(*loans()), FastAPI()

    @app.post("/score")
    async def score(rows: list[dict]):
        return [{"probability": risk} for risk in pipeline.predict_proba(pd.DataFrame(rows))[:, 0].tolist()]

    return app


@contextmanager
def serving(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments), "--port", str(port)]) as server:
        try:
            with closing(HTTPConnection("127.0.0.1", port)) as connection:
                while not is_connected(connection):
                    assert server.poll() is None, "The server stopped."
                    time.sleep(0.1)
                yield connection, psutil.Process(server.pid)
        finally:
            server.terminate()


def is_connected(connection):
    try:
        connection.connect()
    except ConnectionRefusedError:
        return False
    return True


def ask(connection, body):
    connection.request("POST", "/score", body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    assert response.status == 200
    return response.read()


def rate(connection, bodies, count):
    started = time.perf_counter()
    for body in itertools.islice(itertools.cycle(bodies), count):
        ask(connection, body)
    return count / (time.perf_counter() - started)


def main():
    import oddsmith

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    requests = parser.parse_args().requests
    X, y = loans()
    fit, rows = oddsmith.fit(X, y, event="bad"), X.to_dict("records")
    bodies = [json.dumps([row]).encode() for row in rows]
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder) / "model.json")
        with serving("oddsmith", "serve", folder) as (connection, process):
            for row, body in zip(rows, bodies, strict=True):
                assert json.loads(ask(connection, body)) == fit.predict(row).to_dicts()
            before = process.memory_info().rss
            ours = rate(connection, bodies, requests)
            after = process.memory_info().rss
    print(
        f"oddsmith: {ours:,.0f} requests/s; {before / 1e6:.1f} MB before {requests:,}, {after / 1e6:.1f} MB after"
    )
    with serving("uvicorn", "--factory", "benchmarks.service:peer_app", "--log-level", "warning") as (
        connection,
        _,
    ):
        rate(connection, bodies, WARM_UP)
        theirs = rate(connection, bodies, PEER_REQUESTS)
    print(f"FastAPI and scikit-learn: {theirs:,.0f} requests/s; ours is {ours / theirs:.1f}x")


if __name__ == "__main__":
    main()
