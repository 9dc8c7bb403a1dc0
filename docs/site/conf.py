"""Sphinx's settings. build.py gathers the pages that they apply to."""

import re
import sys
from pathlib import Path

import nbformat
from docutils import nodes
from sphinx.addnodes import download_reference
from sphinx.application import Sphinx

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

project = html_title = "vqalib"
root_doc = "README"
extensions = [
    "myst_nb",
    "sphinx.ext.apidoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.mathjax",
    "sphinx.ext.viewcode",
    "sphinx-mathjax-offline",
    "sphinx_copybutton",
]

nb_execution_mode = "off"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4

apidoc_modules = [
    {"path": str(ROOT / package), "destination": f"api/{package}"}
    for package in ("vqalib", "data_recipes")
]
apidoc_separate_modules = apidoc_module_first = True
apidoc_max_depth = 1
# Each name is listed where it is defined: `vqalib.training.train` is a module and a re-export.
autodoc_default_options = {"ignore-module-all": True}
exclude_patterns = ["api/*/modules.rst"]  # sidebar.md does their job
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False  # or every `forward` would carry torch's
autodoc_preserve_defaults = True
default_role = "code"  # docstrings mark code as Markdown does
add_module_names = False
python_use_unqualified_type_names = True
python_maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"

html_theme = "furo"
pygments_dark_style = "github-dark"  # the default underlines names, which then look like links
html_static_path = ["static"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = False


def finish_notebook(app: Sphinx, page: nodes.document) -> None:
    """Add a download link, and the figures' alt text, which MyST-NB does not read from outputs."""
    file = Path(page["source"])
    if file.suffix != ".ipynb":
        return
    label = nodes.inline(text="Download this notebook")
    link = download_reference("", "", label, reftarget=file.name)
    next(page.findall(nodes.section)).insert(1, nodes.paragraph("", "", link))

    alts = [
        output.metadata.get(kind, {}).get("alt", "")
        for cell in nbformat.read(file, as_version=4).cells
        for output in cell.get("outputs", [])
        for kind in output.get("data", {})
        if kind.startswith("image/")
    ]
    figures = [image for image in page.findall(nodes.image) if "mime_type" in image.parent]
    for figure, alt in zip(figures, alts, strict=True):
        figure["alt"] = alt


def shorten_title(app: Sphinx, name: str, source: list[str]) -> None:
    """Drop apidoc's "module" and "package", which make the sidebar's entries wrap."""
    if name.startswith("api/"):
        source[0] = re.sub(r" (module|package)\n", "\n", source[0], count=1)


def setup(app: Sphinx) -> None:
    app.connect("source-read", shorten_title)
    app.connect("doctree-read", finish_notebook, priority=400)  # before downloads are collected
