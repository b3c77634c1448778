"""From files to recordings: raw signals on disk, with their classes and conditions."""
