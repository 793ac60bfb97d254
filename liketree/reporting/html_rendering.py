"""Rendering of the HTML templates in `templates/`, which escape every value."""

from functools import cache
from typing import TYPE_CHECKING, Any

from liketree.reporting.value_format import escape_control_characters

if TYPE_CHECKING:
    import jinja2


def render_template(name: str, **variables: Any) -> str:
    """Render the template file `name` with `variables`."""
    return _create_environment().get_template(name).render(variables)


def render_preformatted(text: str) -> str:
    """Return `text` as a `<pre>` block for a notebook."""
    return render_template("preformatted.html", lines=text.split("\n"))


@cache
def _create_environment() -> jinja2.Environment:
    import jinja2  # slow to import, and only HTML output needs it

    return jinja2.Environment(
        loader=jinja2.PackageLoader("liketree.reporting"),
        autoescape=True,
        finalize=_finalize_value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )


def _finalize_value(value: object) -> object:
    """Escape control characters, which autoescaping passes through, in all but markup."""
    return value if hasattr(value, "__html__") else escape_control_characters(str(value))
