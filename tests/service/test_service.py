import json
import signal
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import polars as pl
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

import oddsmith
from oddsmith.service import create_app
from tests.support import BUNDLED, command

DATA = oddsmith.read(BUNDLED / "heart_disease.csv")
FEATURES = ["age", "sex", "chest_pain", "thal"]
FIT = oddsmith.fit(DATA, "disease", features=FEATURES)
ROWS = DATA.drop_nulls().head(5).to_dicts()
CLIENT = TestClient(create_app(FIT, max_bytes=200_000))


@pytest.mark.parametrize(
    "model",
    [
        FIT,
        oddsmith.scorecard(DATA, "disease", features=FEATURES),
        oddsmith.fit(DATA, "chest_pain", features=["age", "thal"], multiclass="softmax"),
        oddsmith.fit(DATA, formula="disease ~ 1"),
    ],
    ids=["plain", "scorecard", "softmax", "intercept"],
)
def test_it_answers_as_predict_does_and_as_its_schema_says(model):
    client, expected = TestClient(create_app(model)), model.predict(DATA).to_dicts()
    assert client.post("/score", json=DATA.to_dicts()).json() == expected
    for row in DATA.to_dicts()[80:90]:
        assert client.post("/score", json=[row]).json() == model.predict(row).to_dicts()
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert list(schemas["Prediction"]["properties"]) == list(expected[0])
    assert client.post("/score", json=schemas["Row"]["examples"]).status_code == 200


def test_reasons_and_unseen_levels_are_asked_for_in_the_query():
    answer = CLIENT.post("/score?reasons=2&toward=event", json=ROWS).json()
    assert pl.DataFrame(answer).select("reason_1", "reason_2").equals(FIT.reasons(ROWS, 2, toward="event"))
    assert "reason_4" in CLIENT.post("/score?reasons=true", json=ROWS[:1]).json()[0]
    assert CLIENT.post("/score?unseen=null", json=[ROWS[0] | {"sex": "?!"}]).json()[0]["probability"] is None
    assert CLIENT.post("/score", json=[]).json() == []


@pytest.mark.parametrize("place", [0, 3])
@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("age", "old"),
        ("age", None),
        ("age", [1]),
        ("age", -999),
        ("age", True),
        pytest.param("age", 10**400, id="vast"),
        ("age", "12 kg"),
        ("sex", "other"),
        ("sex", 1.5),
        ("thal", ...),
    ],
)
def test_a_bad_row_is_named_with_its_column(column, value, place):
    bad = {name: cell for name, cell in (ROWS[0] | {column: value}).items() if cell is not ...}
    response = CLIENT.post("/score", json=[*ROWS[:place], bad, *ROWS[:place]])
    assert response.status_code == 422
    assert (response.json()["row"], response.json()["column"]) == (place + 1, column)
    assert column in response.json()["message"] and "missing_values" not in response.json()["message"]


def test_a_row_that_is_no_object_is_named():
    assert CLIENT.post("/score", json=[ROWS[0], [63, "male"]]).json()["row"] == 2


def test_a_vast_integer_among_fractions_is_named():
    response = CLIENT.post("/score", json=[ROWS[0] | {"age": age} for age in (50.5, -(10**400))])
    assert (response.status_code, response.json()["row"], response.json()["column"]) == (422, 2, "age")


def test_true_is_1_in_a_column_of_0_and_1_whatever_the_other_rows_hold():
    data = pl.DataFrame({"x": [0] * 20 + [1] * 20, "y": [1, 0, 0, 0] * 5 + [1, 1, 1, 0] * 5})
    client = TestClient(create_app(oddsmith.fit(data, "y")))
    for rows in ([{"x": True}], [{"x": True}, {"x": 0}]):
        assert client.post("/score", json=rows).json()[0]["probability"] == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("query", "body", "status"),
    [
        ("", b"", 400),
        ("", b'[{"age": NaN}]', 400),
        ("", b'[{"age": "\xff"}]', 400),
        ("", b'[{"age": ' + b"[" * 90_000, 400),
        ("", b'{"age": 1}', 422),
        ("", b"[1]", 422),
        ("?reason=true", b"[]", 422),
        ("?reasons=many", b"[]", 422),
        ("?unseen=skip", b"[]", 422),
        ("", b" " * 200_001, 413),
        ("", [b" " * 150_000] * 2, 413),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_bad_request_gets_its_status(query, body, status):
    assert (
        CLIENT.post(f"/score{query}", content=body if isinstance(body, bytes) else iter(body)).status_code
        == status
    )


def test_it_can_be_mounted():
    client = TestClient(Starlette(routes=[Mount("/risk", create_app(FIT))]))
    assert client.get("/risk/health").json() == {"status": "ok"}
    document = client.get("/risk/openapi.json").json()
    assert document["servers"] == [{"url": "/risk"}]
    columns = document["components"]["schemas"]["Row"]["properties"]
    assert [columns[name]["type"] for name in ("age", "sex")] == [["number"], ["string"]]
    assert sorted(columns["sex"]["examples"]) == ["female", "male"]


def test_a_port_that_is_taken_is_an_error(capsys, tmp_path):
    FIT.save(tmp_path / "model.json")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, error = command(capsys, "serve", tmp_path, "--port", taken.getsockname()[1])
    assert status == 2 and "Choose another --port" in error


def test_the_command_listens_on_loopback_refuses_a_long_body_unread_and_logs_no_row(tmp_path):
    FIT.save(tmp_path / "model.json")
    arguments = [sys.executable, "-m", "oddsmith", "serve", tmp_path, "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            address = server.stdout.readline().split("http://")[1].partition("/")[0]
            assert address.startswith("127.0.0.1:")
            with closing(HTTPConnection(address, timeout=30)) as connection:
                for row, status in ((ROWS[0], 200), (ROWS[0] | {"sex": "secret"}, 422)):
                    connection.request("POST", "/score", json.dumps([row]))
                    response = connection.getresponse()
                    assert response.status == status and b"--unseen" not in response.read()
                connection.request("POST", "/score", headers={"Content-Length": "10000001"})
                assert connection.getresponse().status == 413
        finally:
            server.send_signal(signal.SIGINT)
        assert server.communicate(timeout=30)[0].strip() == "Stopped."


@pytest.mark.parametrize("role", ["matched", "random_intercept"])
def test_a_group_is_used_where_the_rows_give_it(role):
    data = DATA.select("disease", "age", centre=pl.int_range(pl.len()) % 20 + 20 * pl.col("exercise_angina"))
    model = oddsmith.fit(data, "disease", **{role: "centre"})
    client = TestClient(create_app(model))
    for rows in (data.to_dicts(), data.drop("centre").to_dicts(), data.head(1).to_dicts()):
        assert client.post("/score", json=rows).json() == model.predict(rows).to_dicts()
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert list(schemas["Prediction"]["properties"]) == model.predict(data).columns
    assert (list(schemas["Row"]["properties"]), schemas["Row"]["required"]) == (["age", "centre"], ["age"])


def test_a_scorecard_gives_its_points_lost_and_reason_codes():
    card = oddsmith.scorecard(DATA, "disease", features=FEATURES).set_reasons({"age": ("A1", "Age")})
    answer, expected = TestClient(create_app(card)).post("/score?reasons=4", json=ROWS), card.reasons(ROWS)
    assert "reason_code_1" in expected.columns
    assert pl.DataFrame(answer.json()).select(expected.columns).to_dicts() == expected.to_dicts()


@pytest.mark.parametrize("model", ["model.json", oddsmith.TableClassifier()], ids=["path", "classifier"])
def test_what_is_no_model_is_refused_with_the_way_to_one(model):
    with pytest.raises(oddsmith.OddsmithError, match=r"oddsmith\.load.*model_"):
        create_app(model)
