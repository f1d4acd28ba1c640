"""A study's gains in the files that controllers read, and its trials as a table."""

from gainsafe.export.gains import Export, export_gains
from gainsafe.export.slots import Change, ExportError
from gainsafe.export.trials import export_trials

__all__ = ["Change", "Export", "ExportError", "export_gains", "export_trials"]
