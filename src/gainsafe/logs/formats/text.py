"""Decodes a text file, and hands it to the reader for what it holds."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from charset_normalizer import from_bytes

from gainsafe.errors import LogError
from gainsafe.log import MAX_SAMPLES
from gainsafe.logs.formats import reader
from gainsafe.logs.formats.signatures import PLAIN, reader_for
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Table, check_rows

# The first of these that fits, or that a byte-order mark names. A log has too few letters to judge by, so
# the library is shown one (`chunk_size`), and other code pages need the `encoding` option.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_decode = partial(
    from_bytes, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=100, preemptive_behaviour=False
)
_HEAD = 64_000  # bytes that show how a table is written
_SEARCHED = 250_000  # characters that show which program wrote it; Klipper's configuration comes first


def read_text(path: Path, options: LogOptions) -> Table:
    with path.open("rb") as file:
        head = file.read(_HEAD) + file.readline(_HEAD)
        size, ended = file.seek(-1, os.SEEK_END) + 1, file.read() == b"\n"
    if size > len(head):
        if size > MAX_SAMPLES and size * head.count(b"\n") > MAX_SAMPLES * len(head):
            check_rows(path.name, path.read_bytes().count(b"\n") - 1)
        with suppress(ValueError, LogError):  # Arrow streams a plain table, which saves four copies of it
            if ended and reader_for(text := decoded(path.name, head, options.encoding)) == PLAIN:
                return reader(PLAIN)(path.name, text, options, path)
    text = decoded(path.name, path.read_bytes() if size > len(head) else head, options.encoding)
    return reader(reader_for(text[:_SEARCHED]))(path.name, text, options)


def decoded(source: str, data: bytes, encoding: str | None) -> str:
    """Without a byte-order mark, or the padding that SD cards and DOS leave."""
    try:
        text = data.decode(encoding) if encoding else str(_decode(data).best())
    except (LookupError, UnicodeDecodeError) as error:
        raise LogError(f"{source} cannot be read as {encoding!r} ({error}). Give its encoding.") from error
    text = (text.replace("\0", "") if "\0" in text else text).strip("\ufeff\x1a")
    if not text or text.isspace():
        raise LogError(f"{source} is empty. Check that the run was logged, and give that file.")
    return text if "\n" in text else text.replace("\r", "\n")  # as an old Mac ends its lines
