"""Prompts and wordings of questions, as Jinja2 templates in a folder for each category."""

from avforge.prompts.templates import Prompts

__all__ = ["Prompts"]
