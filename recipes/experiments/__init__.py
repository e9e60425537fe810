"""Support code for the recipes that rerun the papers and compare models.

`study` and `oracle` do not import TensorFlow. Call `runtime.start_tensorflow()` before importing
`comparison`, `csgan` or `latextgan`.
"""
