"""Steps 4 and 5 of a publication: the scanner may drop a result that is committed, and no other."""

from uuid import UUID

import msgspec
from sqlalchemy.orm import Session

from sirius_tasks.core.database import database_time
from sirius_tasks.core.errors import TaskError
from sirius_tasks.core.logging import get_logger
from sirius_tasks.evidence.access import lock_scan
from sirius_tasks.evidence.models import Scan
from sirius_tasks.evidence.publishing.binding import Binding
from sirius_tasks.evidence.publishing.scanner_client import UnknownRun
from sirius_tasks.jobs import Defer, Run, enqueue

CLEANUP_KIND = "evidence.cleanup"
MIN_PAUSE_SECONDS = 1
MAX_PAUSE_SECONDS = 20

_log = get_logger(__name__)


def acknowledge_or_schedule_cleanup(run: Run) -> Scan:
    """Only for a job whose checkpoint says `scanner_persisted`."""
    obstacle = _acknowledge(msgspec.convert(run.checkpoint["binding"], Binding))
    scan = lock_scan(run.session, run.run_id)
    if obstacle:
        _log.warning("The acknowledgement is left to a clean-up job", scan=str(scan.id), cause=obstacle)
        scan.cleanup_job_id = enqueue(run.session, CLEANUP_KIND, {"scan": str(scan.id)}, client=run.client).id
    else:
        scan.cleanup_until = None
    run.session.flush()
    return scan


def clean_up(session: Session, scan_id: UUID) -> str:
    """Acknowledges what the scan's row says was published, so a payload can't point a worker at an address."""
    scan = session.get(Scan, scan_id)
    if scan is None or scan.cleanup_until is None or scan.published_at is None:
        return "nothing to do"
    now = database_time(session)
    expired = scan.cleanup_until <= now
    if not expired and (obstacle := _acknowledge(msgspec.convert(scan.binding, Binding))):
        pause = min(MAX_PAUSE_SECONDS, (now - scan.published_at).total_seconds() / 4)
        raise Defer(max(MIN_PAUSE_SECONDS, min(pause, (scan.cleanup_until - now).total_seconds())), obstacle)
    lock_scan(session, scan_id).cleanup_until = None
    session.flush()
    return "expired" if expired else "acknowledged"


def _acknowledge(binding: Binding) -> str | None:
    """What stood in the way, if anything did."""
    if not binding.reachable:
        return f"Only a worker on {binding.scanner_host} can reach the scanner that has the result."
    try:
        with binding.connect() as remote:
            remote.acknowledge(binding.result_digest)
    except UnknownRun:
        return None  # with the evidence committed, and only then, this means "already cleaned up"
    except (TaskError, Defer) as error:
        return str(error)
    return None
