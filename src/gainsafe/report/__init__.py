"""Offline HTML pages: a study's report, one log's measurement, and the parts that the demos reuse."""

from gainsafe.report.study_page import report_sections, write_report

__all__ = ["report_sections", "write_report"]
