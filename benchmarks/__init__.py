"""Measurements of fxlint: run each as `python -m benchmarks.<name>` from the checkout."""
