"""A module for each part of the report: a function from the study to a section."""
