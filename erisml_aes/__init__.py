"""Policy as code for curation."""

__version__ = "0.1.0"
