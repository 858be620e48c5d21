"""Sphinx settings."""

project = "skfuzzyrec"
copyright = "the skfuzzyrec developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
exclude_patterns = ["_build", "results"]
html_theme = "furo"
html_title = project
default_role = "literal"
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
