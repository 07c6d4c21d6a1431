"""Runs models on a release, and scores what they answer."""

from avforge.tasks.evaluation.scores import Scores, score

__all__ = ["Scores", "score"]
