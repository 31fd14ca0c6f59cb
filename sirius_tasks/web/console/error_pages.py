"""What a browser sees of an error. Every error page offers a way on."""

from flask import Response, flash, get_flashed_messages, make_response, redirect, render_template, request

from sirius_tasks.web.console.drafts import current_draft, page_to_return_to
from sirius_tasks.web.console.formatting import here
from sirius_tasks.web.console.parameters import PAGING
from sirius_tasks.web.problems import Problem


def error_page(problem: Problem) -> Response:
    if request.method == "GET" and request.endpoint and (simpler := _without_what_failed(problem)):
        return make_response(redirect(simpler, 303))
    get_flashed_messages()  # drops messages that were meant for the page which failed
    page = render_template(
        "sign_in.html" if problem.status == 401 else "error.html",
        problem=problem,
        draft=current_draft(),
        return_to=page_to_return_to(),
    )
    return make_response(page, problem.status, problem.headers)


def _without_what_failed(problem: Problem) -> str | None:
    """The same list without an invalid filter or an unknown project, or without a position that no longer exists."""
    failed = ["project"] if problem.code == "not_found" else problem.fields
    if invalid := [name for name in failed if name in request.args]:
        flash(f"A filter was left out. {problem.detail[:300]}", "warn")
        return here(**dict.fromkeys(invalid))
    if problem.code in ("not_found", "bad_cursor", "revision_conflict") and any(
        name in request.args for name in PAGING
    ):
        flash("The list has changed since you opened it, so it starts again from its first page.", "warn")
        return here()
    return None
