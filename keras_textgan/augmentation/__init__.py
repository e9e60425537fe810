"""Synthetic rows for a labeled table: generation, filtering, pseudo-labeling and validation.

The public entry points are `workflows.augment` and `workflows.augment_file`.
"""
