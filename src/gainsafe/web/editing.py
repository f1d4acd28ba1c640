"""The actions that edit the spec of a study that exists."""

import tomllib

import tomlkit

from gainsafe.errors import GainsafeError
from gainsafe.files import write_whole
from gainsafe.study import Spec, load
from gainsafe.study.preview import Preview
from gainsafe.web import goals, loops
from gainsafe.web.bench import Bench, digest
from gainsafe.web.fields import Fields, Reply
from gainsafe.web.spec_text import with_comments

_BYTE_ORDER_MARK = "\ufeff"


def edited(text: str, fields: Fields) -> tuple[str, Spec]:
    """The spec's text with the form's changes, and the spec that it then is."""
    bare = text.removeprefix(_BYTE_ORDER_MARK)
    document = tomlkit.parse(bare)
    goals.edit(document, fields)
    loops.edit(document, fields)
    after = with_comments(bare, tomlkit.dumps(document))
    return text.removesuffix(bare) + after, Spec(**tomllib.loads(after))


def as_seen(bench: Bench, fields: Fields) -> str:
    """The spec's text. Raises if it has changed since the form was drawn."""
    if digest(data := bench.spec.read_bytes()) != fields["seen"]:
        raise GainsafeError(
            f"{bench.spec.name} has changed since this form was drawn. Reload, and edit again."
        )
    return data.decode()


def edit_spec(bench: Bench, fields: Fields) -> Reply:
    """Saves the form's changes to the spec, unless the study would refuse them."""
    (text, spec), keep = edited(as_seen(bench, fields), fields), bool(fields["keep_trials"])
    Preview(bench.record).check(spec, keep_trials=keep)
    write_whole(bench.spec, text.encode())
    load(bench.spec, keep_trials=keep)
    return {"said": f"Saved {bench.spec.name}."}


def keep_trials(bench: Bench, _: Fields) -> Reply:
    """Accepts an edit that was made in the file, as a correction of the rig's description."""
    load(bench.spec, keep_trials=True)
    return {"said": "The trials are kept."}
