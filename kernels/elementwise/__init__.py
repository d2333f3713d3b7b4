"""The unary and binary ops: a formula for each, and one kernel in each language that applies it."""
