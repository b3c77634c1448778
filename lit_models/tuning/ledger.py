"""Delete this once estimators/search.py imports from `lit_models.tuning.study`."""

from lit_models.tuning.study import stored_settings

__all__ = ["stored_settings"]
