"""Asks the model inside the test's process, which is quicker than starting the command."""

import dataclasses

from fanbench.cli.question_flags import QuestionFlags


def flags_of(*assignments, **flags):
    unset = {field.name: None for field in dataclasses.fields(QuestionFlags)}
    return QuestionFlags(**unset | {"undirected": False, "assignments": list(assignments)} | flags)


def question_of(*assignments, **flags):
    return flags_of(*assignments, **flags).question()
