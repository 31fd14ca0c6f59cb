"""The second schema: one SQL file for each part of the product, in the folder 0002, run in order of name."""

from pathlib import Path

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for part in sorted(Path(__file__).with_name(revision).glob("*.sql")):
        op.get_bind().exec_driver_sql(part.read_text(encoding="utf-8"), execution_options={"no_parameters": True})
