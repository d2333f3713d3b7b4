"""The built-in ops: a folder each, with a file per framework and variant."""
