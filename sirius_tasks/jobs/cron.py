"""A cron line in a time zone."""

from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError


@dataclass(frozen=True)
class Cron:
    """Follows Debian's cron across daylight saving.

    A fixed time that the change skips fires right after the change, and one that it repeats fires once.
    """

    line: str
    tz: str

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.tz)
        except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
            raise ValueError(f"tz: {self.tz!r} is not a time zone. Give a name such as Europe/Berlin.") from None
        # cronsim also takes a sixth field, for seconds, but then fires twice in a repeated hour.
        if not isinstance(self.line, str) or len(self.line.split()) != 5:
            raise ValueError(f"cron: {self.line!r} needs five fields: minute, hour, day, month and weekday.")
        try:
            self.next_after(datetime.now(UTC))
        except (CronSimError, StopIteration) as error:
            raise ValueError(f"cron: {self.line!r} is not valid: {str(error) or 'It never matches'}.") from None

    def next_after(self, moment: datetime) -> datetime:
        slots = (slot.astimezone(UTC) for slot in CronSim(self.line, moment.astimezone(ZoneInfo(self.tz))))
        # Asked during the second pass of a repeated hour, cronsim answers with a time in the first.
        return next(slot for slot in slots if slot > moment)

    @property
    def is_fixed_time(self) -> bool:
        minute, hour, *_ = self.line.split()
        return not (minute.startswith("*") or hour.startswith("*"))


def choose_cron(line: str | None, tz: str | None, every: object) -> Cron | None:
    """From the options that `@job` and `schedule` share."""
    if line is None and tz is not None:
        raise ValueError("tz: it is the time zone of a cron line. Give cron too.")
    if line is not None and every is not None:
        raise ValueError("cron: give either it or every, not both.")
    return None if line is None else Cron(line, "UTC" if tz is None else tz)
