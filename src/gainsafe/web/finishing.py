"""The actions that take the result away: an export and the report."""

from typing import Any

from gainsafe.errors import GainsafeError
from gainsafe.export import Export, export_gains
from gainsafe.report import write_report
from gainsafe.web.bench import Bench, digest
from gainsafe.web.fields import Fields, Reply, blamed_on


def exported(bench: Bench, fields: Fields, *, dry_run: bool) -> Export:
    """Exports the trial that the form names, and not the best, which may have changed since it was shown."""
    with blamed_on("file"):
        path = bench.within(name) if (name := fields["file"].strip()) else None
        if path and any(part.startswith(".") for part in path.relative_to(bench.folder).parts):
            raise GainsafeError(f"{name} is a hidden file, or lies in a hidden folder. Give another.")
        if path and path.suffix in (".toml", ".db"):
            raise GainsafeError(f"{name} could be a study's own file. Give another.")
        number, names = fields.whole("trial"), fields.pairs("names")
        options: dict[str, Any] = {key: x for key in ("format", "node") if (x := fields[key].strip())}
        return export_gains(bench.study, path, trial=number, names=names, dry_run=dry_run, **options)


def fingerprint(export: Export) -> str:
    return digest(export.text.encode(errors="surrogateescape"))


def export(bench: Bench, fields: Fields) -> Reply:
    if fingerprint(exported(bench, fields, dry_run=True)) != fields["shown"]:
        raise GainsafeError("The file or the form has changed. Look at the difference again.")
    done = exported(bench, fields, dry_run=False)
    kept = f" The old file is {done.backup.name}." if done.backup else ""
    return {"said": f"{fields['file'].strip()} holds the gains of trial {done.trial.number}.{kept}"}


def save_report(bench: Bench, _: Fields) -> Reply:
    return {"said": f"Saved {write_report(bench.study, bench.within(bench.report.name))}."}
