"""The multi-stage trainer, model selection and the run directory."""
