from functools import partial

from dbos import DBOS, SQLAlchemyDatasource

from benchmarks.probe import INSERT, stamp
from benchmarks.systems import dbos_peer

source = SQLAlchemyDatasource.create(dbos_peer.URL)
fill = partial(dbos_peer.fill, workflow="writing")
work = dbos_peer.work


@source.transaction(isolation_level="READ COMMITTED")
def write() -> None:
    source.sql_session().execute(INSERT)


@DBOS.workflow(name="writing")
def writing() -> None:
    stamp()
    write()
