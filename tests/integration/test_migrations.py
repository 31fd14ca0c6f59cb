import pkgutil
from importlib import import_module

import pytest
from sqlalchemy import inspect, text

import sirius_tasks
from sirius_tasks.core.database import SCHEMA, Base
from sirius_tasks.core.schema_version import SchemaTooNew, check_schema, migrate


def test_models_and_migration_agree(session):
    for module in pkgutil.walk_packages(sirius_tasks.__path__, "sirius_tasks."):
        if module.name.endswith((".models", ".tokens", ".people", ".sign_ins")):
            import_module(module.name)
    database = inspect(session.connection())
    models = {table.name: set(table.columns.keys()) for table in Base.metadata.tables.values()}
    assert models == {table: {column["name"] for column in database.get_columns(table, SCHEMA)} for table in models}
    assert database.get_table_names("public") == []


def test_newer_schema_is_refused(session):
    session.execute(text(f"UPDATE {SCHEMA}.alembic_version SET version_num = '9999'"))
    session.commit()
    with pytest.raises(SchemaTooNew):
        check_schema(session.connection())
    with pytest.raises(SchemaTooNew):
        migrate(session.get_bind())
