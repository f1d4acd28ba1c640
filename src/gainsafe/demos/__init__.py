"""The papers' experiments, each with a report. `registry` lists them."""
