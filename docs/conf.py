"""Sphinx's settings. `nox -s docs` builds the manual."""

import re

import fastclf

project = "fastclf"
release = fastclf.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
templates_path = ["_templates"]
myst_heading_anchors = 3

html_theme = "furo"
html_title = f"fastclf {release}"
html_show_copyright = False
html_copy_source = False

default_role = "code"
add_module_names = False
toc_object_entries_show_parents = "hide"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": True}


def _is_foreign(app, what, name, member, skip, options):
    """Leave out what scikit-learn and Python's own classes bring: their manuals have it."""
    owner = getattr(member, "__objclass__", getattr(member, "fget", member))
    home = getattr(owner, "__module__", None) or ""
    return True if home.startswith(("sklearn", "builtins")) or name.endswith("_request") else None


def _escape_shapes(app, what, name, member, options, lines):
    """Stop a fitted attribute in a shape, as in ``(n_components_,)``, from being read as a link."""
    for number, line in enumerate(lines):
        if line.startswith((":type", ":vartype")):
            lines[number] = re.sub(r"(?<=\w)_\b", r"\\_", line)


def setup(app):
    """Register the hooks above."""
    app.connect("autodoc-process-docstring", _escape_shapes, priority=600)  # After napoleon.
    app.connect("autodoc-skip-member", _is_foreign)
