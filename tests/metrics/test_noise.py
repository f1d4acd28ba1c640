"""Smoothing a batch of signals."""

import numpy as np

from gainsafe.metrics.noise import denoise


def test_a_large_batch_is_smoothed_as_each_of_its_signals_would_be():
    true = np.sin(np.arange(3000) / np.linspace(40, 400, 20).reshape(4, 5, 1))
    noisy = true + np.random.default_rng(0).normal(0, 0.05, true.shape)
    smooth = denoise(noisy, 0.05)
    assert np.allclose(smooth, np.apply_along_axis(denoise, -1, noisy, 0.05), atol=1e-4)
    assert np.std(smooth - true) < 0.02
