"""The report of models that were scored on repeated splits."""
