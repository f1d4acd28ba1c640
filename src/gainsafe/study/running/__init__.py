"""Unattended tuning: the loop that asks, runs an experiment and tells."""
