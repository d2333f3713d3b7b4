"""Jinja2, set up so that every value is text unless it comes from a template."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from kernelscope.report import words
from kernelscope.report.document import Labels, has_content
from kernelscope.report.palette import look

_environment = Environment(
    loader=PackageLoader("kernelscope"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=lambda value: "" if value is None else value,  # a finding that there is no data for
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters |= {"listing": words.listing, "counted": words.counted}
_environment.policies["json.dumps_kwargs"] = {"sort_keys": True, "separators": (",", ":")}
_environment.globals["look"] = look
_environment.tests["filled"] = has_content


def render(template: str, **values: Any) -> Markup:
    return Markup(_environment.get_template(template).render(verbatim=_verbatim, label=Labels(), **values))


def _verbatim(name: str) -> Markup:
    """A style sheet or script from the templates' folder, to be inlined as it is."""
    assert _environment.loader
    return Markup(_environment.loader.get_source(_environment, name)[0])
