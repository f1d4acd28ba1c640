"""Learns a posterior over a plant from recordings. It needs no controller and no study."""
