"""The first schema: one SQL file for each part of the product, in the folder 0001."""

from pathlib import Path

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    for part in sorted(Path(__file__).with_name(revision).glob("*.sql")):
        op.get_bind().exec_driver_sql(part.read_text(encoding="utf-8"), execution_options={"no_parameters": True})
