"""Writes large responses to a temporary file before they are sent.

A slow client then holds neither a database connection nor much memory, and an export that fails halfway gives an
error instead of a file that is cut short.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from threading import Lock, Semaphore

from flask import Response
from werkzeug.wsgi import FileWrapper

from sirius_tasks.core.errors import Unavailable

IN_MEMORY_BYTES = 1 << 20
_BLOCK = 1 << 18

# Writing an export takes a database connection. These leave most of the pool free, and let clients take turns.
_writers = Semaphore(2)
_client_locks: defaultdict[str, Lock] = defaultdict(Lock)


def attachment(content: bytes | Iterator[bytes], media_type: str, filename: str) -> Response:
    response = Response(content, content_type=media_type)
    response.headers["Content-Disposition"] = f'attachment; filename="{filename}"'
    return response


def spool(response: Response, client: str) -> None:
    if response.direct_passthrough:  # it is a file already
        return
    if response.is_streamed:
        with _client_locks[client], _writers:
            _move_to_file(response)
    elif (response.content_length or 0) > IN_MEMORY_BYTES:
        _move_to_file(response)


def _move_to_file(response: Response) -> None:
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES))
        try:
            for chunk in response.iter_encoded():
                file.write(chunk)
            file.flush()
        except OSError as error:
            detail = f"The server cannot write the response to its temporary folder: {error.strerror}. Make room there."
            raise Unavailable(detail) from None
        finally:
            response.close()
        on_failure.pop_all()
    response.content_length = file.tell()
    file.seek(0)
    response.response = FileWrapper(file, _BLOCK)
