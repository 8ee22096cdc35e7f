"""The ASGI application: `POST /score`, `GET /health` and `GET /openapi.json`. It logs nothing."""

from typing import Any, get_args

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from oddsmith.api.json_rows import RowScorer, fault_place
from oddsmith.api.keywords import Toward, Unseen
from oddsmith.api.model import Model
from oddsmith.errors import OddsmithError, require_choice, unknown_name
from oddsmith.service.openapi import MOST_REASONS, openapi_document

MAX_BYTES = 10_000_000
_REASONS = {"false": 0, "true": 4} | {str(count): count for count in range(MOST_REASONS + 1)}
_STATUS = {"body_too_large": 413, "body_not_json": 400}
_PARAMETERS = ("reasons", "toward", "unseen")


def create_app(model: Model, *, unseen: Unseen = "error", max_bytes: int = MAX_BYTES) -> Starlette:
    """Returns an ASGI application that scores rows, to run or to mount in your own.

    Args:
        model: From `oddsmith.load`, a fit, or a `TableClassifier`'s `model_`.
        unseen: As for `predict`, where a request does not say.
        max_bytes: The longest body that is read.

    Examples:
        >>> from oddsmith.service import create_app
        >>> app = create_app(fit)
    """
    if not isinstance(model, Model):
        raise OddsmithError("service_needs_model", type=type(model).__name__)
    require_choice("unseen", unseen, get_args(Unseen))
    if max_bytes < 1:
        raise OddsmithError("invalid_max_bytes")
    scorer = RowScorer(model)
    document = openapi_document(scorer, unseen, max_bytes)

    async def score(request: Request) -> Response:
        try:
            options = _options(request, unseen)
            rows = _rows(await _body(request, max_bytes))
            # One row takes less time than a thread does, and more would hold up other requests.
            if len(rows) == 1:
                return _json(scorer.score(rows, *options))
            return _json(await run_in_threadpool(scorer.score, rows, *options))
        except OddsmithError as error:
            return _refusal(error)
        except ClientDisconnect:
            return Response(status_code=400)

    async def health(request: Request) -> Response:
        return _json({"status": "ok"})

    async def openapi(request: Request) -> Response:
        return _json(document | {"servers": [{"url": request.scope.get("root_path") or "/"}]})

    routes = [
        Route("/score", score, methods=["POST"]),
        Route("/health", health),
        Route("/openapi.json", openapi),
    ]
    return Starlette(routes=routes)


def _options(request: Request, unseen: Unseen) -> tuple[Any, int, Any]:
    query = request.query_params
    for name in query.keys() - _PARAMETERS:
        raise unknown_name("option", name, _PARAMETERS)
    reasons = _REASONS.get(query.get("reasons", "false").lower())
    if reasons is None:
        raise OddsmithError("invalid_reasons", most=MOST_REASONS)
    chosen, toward = query.get("unseen", unseen), query.get("toward", "auto")
    require_choice("unseen", chosen, get_args(Unseen))
    require_choice("toward", toward, get_args(Toward))
    return chosen, reasons, toward


async def _body(request: Request, max_bytes: int) -> bytearray:
    """A stated length is refused unread. A body in chunks is read only as far as the limit."""
    stated, body = request.headers.get("content-length", ""), bytearray()
    if stated.isdecimal() and int(stated) > max_bytes:
        raise OddsmithError("body_too_large", most=max_bytes)
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise OddsmithError("body_too_large", most=max_bytes)
    return body


def _rows(body: bytearray) -> list[Any]:
    try:
        return msgspec.json.decode(body, type=list[Any])
    except msgspec.ValidationError as error:
        raise OddsmithError("body_not_rows", reason=str(error)) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise OddsmithError("body_not_json", reason=str(error)) from None


def _refusal(error: OddsmithError) -> Response:
    row, column = fault_place(error)
    content = {"code": error.code, "message": str(error), "row": row, "column": column}
    response = _json(content, _STATUS.get(error.code, 422))
    if error.code == "body_too_large":
        # Or the server would go on to read the rest, to reach the next request.
        response.headers["connection"] = "close"
    return response


def _json(content: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")
