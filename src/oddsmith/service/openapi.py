"""The service described in OpenAPI 3.1, from the model's own columns."""

from typing import get_args

from oddsmith.api.json_rows import RowScorer, Schema
from oddsmith.api.keywords import Toward, Unseen
from oddsmith.messages import say
from oddsmith.version import __version__

MOST_REASONS = 20

_REFUSAL = {
    "type": "object",
    "properties": {
        "code": {"type": "string"},
        "message": {"type": "string"},
        "row": {"type": ["integer", "null"], "minimum": 1},
        "column": {"type": ["string", "null"]},
    },
    "required": ["code", "message", "row", "column"],
}


def openapi_document(scorer: RowScorer, unseen: Unseen, max_bytes: int) -> Schema:
    reasons = {"anyOf": [{"type": "boolean"}, {"type": "integer", "minimum": 0, "maximum": MOST_REASONS}]}
    parameters = {
        "reasons": reasons | {"default": False},
        "toward": {"type": "string", "enum": get_args(Toward), "default": "auto"},
        "unseen": {"type": "string", "enum": get_args(Unseen), "default": unseen},
    }
    refusals = {
        status: {"description": say(f"service.{status}", most=max_bytes)} | _content(_named("Refusal"))
        for status in ("400", "413", "422")
    }
    scores = {"description": say("service.200")} | _content({"type": "array", "items": _named("Prediction")})
    score = {
        "operationId": "score",
        "parameters": [
            {"name": name, "in": "query", "description": say(f"service.{name}"), "schema": schema}
            for name, schema in parameters.items()
        ],
        "requestBody": {"required": True} | _content({"type": "array", "items": _named("Row")}),
        "responses": {"200": scores} | refusals,
    }
    health = {"operationId": "health", "responses": {"200": {"description": say("service.health")}}}
    schemas = {"Row": scorer.row_schema(), "Prediction": scorer.prediction_schema(), "Refusal": _REFUSAL}
    return {
        "openapi": "3.1.0",
        "info": {"title": "oddsmith", "version": __version__},
        "paths": {"/score": {"post": score}, "/health": {"get": health}},
        "components": {"schemas": schemas},
    }


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _content(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}
