"""A case outside a sweep: compiled for a named card, or written out as a script."""
