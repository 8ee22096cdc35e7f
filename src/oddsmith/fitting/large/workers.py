"""Waiting for Dask workers, which may all be lost, and each of which may hold its own copy of the files."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oddsmith.errors import OddsmithError, missing_extra
from oddsmith.messages import Message
from oddsmith.tables.batches import stamps
from oddsmith.tables.paths import Stamp

try:
    import distributed
except ImportError as error:
    raise missing_extra(Message("feature.cluster"), "dask") from error

__all__ = ["FileCopies", "await_workers", "distributed", "result_of"]

# In seconds. A lost worker is usually started again well within the longer.
_FIRST_LOOK, RESTART_WAIT = 1, 20


def await_workers(client: Any, error_code: str) -> None:
    try:
        client.wait_for_workers(1, timeout=RESTART_WAIT)
    except TimeoutError:
        raise OddsmithError(error_code) from None


def result_of(client: Any, future: Any) -> Any:
    """Dask itself would wait for ever for a new worker."""
    patience = _FIRST_LOOK
    while True:
        try:
            return future.result(timeout=patience)
        except TimeoutError:
            if future.status == "error":
                raise
            if future.status == "finished":  # It may be slow to send, which a timeout starts afresh.
                patience *= 2
            await_workers(client, "workers_lost")
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise OddsmithError("cluster_failed", reason=str(error)) from error


@dataclass(frozen=True)
class FileCopies:
    """The versions of the files that the workers had at the start, which all have the same content."""

    data: Path
    versions: frozenset[Stamp]

    @staticmethod
    def on(client: Any, data: Path) -> "FileCopies":
        by_worker = _on_each_worker(client, stamps, data)
        versions = frozenset(stamp for files in by_worker for stamp in files)
        # Copies differ in their times, so their bytes must be compared.
        unlike = sorted({stamp.path for stamp in versions.difference(versions.intersection(*by_worker))})
        if unlike:
            for path, *digests in zip(unlike, *_on_each_worker(client, _digests, unlike), strict=True):
                if len(set(digests)) > 1:
                    raise OddsmithError("copies_differ", name=path.name)
        return FileCopies(data, versions)

    def local(self, share: Any) -> Any:
        """A reader from `table_shares`, for this worker's copy of its file."""
        path = share.file.path
        stamp = Stamp.of(path) if path.is_file() else None
        return replace(share, file=stamp) if stamp in self.versions else share

    def check(self, client: Any) -> None:
        _on_each_worker(client, _check_versions, self.versions)


def _on_each_worker(client: Any, function: Any, argument: Any) -> list[Any]:
    await_workers(client, "workers_lost")
    options = {"allow_other_workers": True, "pure": False}  # Or one that is lost would be waited for.
    futures = [client.submit(function, argument, workers=[worker], **options) for worker in client.nthreads()]
    return [result_of(client, future) for future in futures]


def _digests(paths: list[Path]) -> list[bytes | None]:
    def digest(path: Path) -> bytes:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    return [digest(path) if path.is_file() else None for path in paths]


def _check_versions(versions: frozenset[Stamp]) -> None:
    for path in sorted({stamp.path for stamp in versions}):
        if not (path.is_file() and Stamp.of(path) in versions):
            raise OddsmithError("file_changed", name=path.name)
