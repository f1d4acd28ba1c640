"""Reads a text file into UTF-8, and hands it to the reader for what it holds."""

import re
from importlib import import_module
from pathlib import Path

from gainsafe.errors import LogError
from gainsafe.logs.options import LogOptions
from gainsafe.logs.table import Table

# A log has too few letters to tell one code page from another, so others need the `encoding` option.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "latin_1"]
_HEAD = 50_000  # bytes that hold any titles and header, and show how the lines end
# A reader -> a character that is quick to look for, and the text that shows that a file is for that reader.
_SIGNATURES = {
    "labview": (b"L", re.compile(rb"\ALabVIEW Measurement")),
    "klipper": (b"=", re.compile(rb"Sta(?:ts \d+\.\d+: +\w+[=:]|rt printer at \w)")),
    "marlin": (b"@", re.compile(rb"T0?: ?-?[\d.]+ ?/ ?[\d.]+ [^\n]{0,200}@")),
    "teleplot": (
        b">",
        re.compile(rb">(?<![^\n ]>)[^\s:|>,][^\n:|,]{0,80}:[-+.\d][^\n, ]{0,2000}\n.{0,20}>[^\s:]"),
    ),
}


def read_text(path: Path, options: LogOptions) -> Table:
    data = as_utf8(path, options.encoding)
    shown = (name for name, (mark, text) in _SIGNATURES.items() if mark in data and text.search(data))
    reader = next(shown, "delimited")
    table: Table = import_module(f"gainsafe.logs.formats.{reader}").read(path.name, data, options)
    return table


def as_utf8(path: Path, encoding: str | None) -> bytes:
    """With line feeds for line ends. It stays bytes, because decoding would cost more than parsing."""
    data = path.read_bytes()
    if encoding or b"\0" in data:
        data = _recoded(path, data, encoding)
    elif not data.isascii():  # most often in the header alone
        head = data.find(b"\n", _HEAD) + 1
        plain = data[head:]
        data = _recoded(path, data[:head], None) + plain if plain.isascii() else _recoded(path, data, None)
    if b"\r" in data:
        lone = re.search(rb"\r[^\r\n]", data[:_HEAD])  # as an old Mac ends its lines
        data = re.sub(rb"\r+\n|\r", b"\n", data) if lone else data.replace(b"\r", b"")
    data = data.removesuffix(b"\x1a")
    if not data or data.isspace():
        raise LogError(f"{path.name} is empty. Check that the run was logged, and give that file.")
    return data


def _recoded(path: Path, data: bytes, encoding: str | None) -> bytes:
    from charset_normalizer import from_bytes

    try:
        if encoding:
            text = data.decode(encoding)
        else:
            text = str(
                from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False).best()
            )
    except (LookupError, UnicodeDecodeError) as error:
        raise LogError(
            f"{path.name} cannot be read as {encoding!r} ({error}). Give its true encoding."
        ) from error
    return text.lstrip("\ufeff").encode(errors="replace").replace(b"\0", b"")
