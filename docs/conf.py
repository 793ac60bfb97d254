"""Builds the manual as a site: sphinx-build docs site"""

import liketree

project, release = "liketree", liketree.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
html_theme, html_show_copyright = "furo", False
myst_heading_anchors = 3
smartquotes = False  # it would turn --time into a dash
default_role = "literal"
autodoc_typehints, autodoc_member_order = "none", "bysource"
