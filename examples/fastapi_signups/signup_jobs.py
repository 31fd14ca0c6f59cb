"""What the service and its workers share: the table, and the job kind."""

from uuid import UUID

from marshmallow import Schema, fields
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from sirius_tasks import Run, job


class Base(DeclarativeBase):
    pass


class User(Base):
    __tablename__ = "users"

    id: Mapped[UUID] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    credits: Mapped[int] = mapped_column(default=0)


class Welcome(Schema):
    user = fields.UUID(required=True)


@job("signups.welcome", payload=Welcome)
def welcome(run: Run) -> None:
    """The credits are given once, however often a worker dies: they commit with the job's completion."""
    run.session.get_one(User, run.payload["user"]).credits += 10
