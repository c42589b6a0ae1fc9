"""Measures the methods on held-out gene families and on benchmarks, and writes the report."""
