"""Runs on recordings: the samples are split first, and the windows then become a table's rows."""
