"""`adopt(app)`. It reads no setting and opens no connection, since a Django project's are not loaded yet."""

from typing import Any, TypeVar

from celery import Celery, Task, signals
from celery.utils.imports import symbol_by_name

from sirius_tasks.core import settings
from sirius_tasks.jobs import django_projects
from sirius_tasks.jobs.celery.adopted import chords, control, names, relay
from sirius_tasks.jobs.celery.adopted.backend import Backend
from sirius_tasks.jobs.celery.adopted.joining import let_calls_join_transactions
from sirius_tasks.jobs.celery.adopted.sending import StoringAMQP, storing_calls
from sirius_tasks.jobs.celery.app import replace_purge_command

App = TypeVar("App", bound=Celery)

ADOPTED: dict[str, Celery] = {}  # by name


def adopt(app: App, name: str | None = None) -> App:
    """Has PostgreSQL keep the app's tasks, results and chords. `name` is for its jobs, by default the app's own."""
    if not isinstance(app, Celery):
        raise TypeError(f"adopt takes a Celery app, not {type(app).__name__}.")
    if names.name_of(app):
        return app
    setattr(app, names.ATTRIBUTE, names.choose_name(app, name))
    ADOPTED[names.name_of(app)] = app
    settings.FALLBACKS["database_url"] = django_projects.database_url
    _mix_in(app, "amqp", StoringAMQP)
    _mix_in(app, "control", control.StoringControl)
    app.backend_cls = f"{Backend.__module__}:Backend"  # Celery 5.6 takes only a name
    app._backend_cache = app._local.backend = None
    app.send_task = storing_calls(app)
    _add_own_tasks(app)
    let_calls_join_transactions()
    replace_purge_command(app, _purge)
    signals.celeryd_init.connect(_note_options, weak=False, dispatch_uid=__name__)
    signals.worker_init.connect(_add_engine, weak=False, dispatch_uid=__name__)
    return app


def _mix_in(app: Any, part: str, ours: type) -> None:
    """Mixes our class into the app's `amqp` or `control` class, and keeps what the app's own does."""
    theirs = symbol_by_name(getattr(app, f"{part}_cls"))
    mixed = ours if issubclass(ours, theirs) else type(theirs.__name__, (ours, theirs), {})
    setattr(app, f"{part}_cls", mixed)
    if made := vars(app).get(part):
        made.__class__ = mixed
        vars(made).pop("create_task_message", None)


def _add_own_tasks(app: Any) -> None:
    def add(**_: Any) -> None:
        options = {"shared": False, "lazy": False, "bind": True, "base": Task, "ignore_result": True}
        app.task(chords.join_chord, name=names.JOIN_TASK, send_events=False, **options)
        app.task(relay.relay_message, name=names.RELAY_TASK, send_events=False, max_retries=None, **options)
        app.task(_read_message, name=names.READ_TASK, **options)

    if app.finalized:
        add()
    else:
        app.on_after_finalize.connect(add, weak=False)


def _read_message(task: Any, *_: Any, **__: Any) -> None:
    from sirius_tasks.jobs.celery.adopted.intake import read_message

    read_message(task)


def _note_options(instance: Any, options: dict[str, Any], **_: Any) -> None:
    """Saves the worker's command-line options, since Celery keeps no record of -Q and -X."""
    instance.given_options = options


def _add_engine(sender: Any, **_: Any) -> None:
    """Adds the engine to an adopted app's worker. The import is late, so a process that only sends never loads it."""
    if names.name_of(sender.app):
        from sirius_tasks.jobs.celery.adopted.worker import Engine

        sender.app.steps["worker"].add(Engine)


def _purge(app: Any, celerys: Any, **options: Any) -> None:
    celerys(**options)  # asks first, and empties the broker's queues
    queues = set(options["queues"] or app.amqp.queues) - set(options["exclude_queues"] or ())
    print(f"Cancelled {control.purge(app, queues)} tasks that were waiting in PostgreSQL.")
