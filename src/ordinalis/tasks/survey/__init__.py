"""Questionnaires: each item's shares, and how groups and waves differ in them."""

from typing import TYPE_CHECKING

from ordinalis import catalogue

if TYPE_CHECKING:
    from ordinalis.tasks.survey.result import SurveyFit as SurveyFit
    from ordinalis.tasks.survey.task import survey as survey

catalogue.register(
    __name__,
    public={"task": "survey", "result": "SurveyFit"},
    saved={"survey": "SurveyFit"},
    has_command=True,
)
