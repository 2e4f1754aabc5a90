"""Sphinx's settings for the manual's site: make docs"""

from importlib import metadata

project, release = "FortAttack", metadata.version("fortattack")
extensions = ["myst_parser", "sphinx.ext.autodoc"]
html_theme, html_title, html_show_copyright = "furo", f"FortAttack {release}", False

myst_heading_anchors = 4
default_role = "code"  # docstrings put code in single backticks, as the pages do
autodoc_member_order = "bysource"
autodoc_typehints_format, python_use_unqualified_type_names, maximum_signature_line_length = "short", True, 100
