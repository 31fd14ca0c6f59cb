"""An async FastAPI service that enqueues in its own transactions.

From this folder, with fastapi, uvicorn, asyncpg and sqlalchemy[asyncio] installed:

    PYTHONPATH=$PWD SIRIUS_TASKS_IMPORTS=signup_jobs sirius-tasks up
    eval "$(sirius-tasks env)"
    uvicorn signups:app --port 8080 &
    curl --request POST "http://127.0.0.1:8080/users?name=ada"
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from uuid import UUID, uuid4

from fastapi import FastAPI, HTTPException
from signup_jobs import Base, User
from sqlalchemy import make_url
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine

from sirius_tasks import enqueue_async

engine = create_async_engine(make_url(os.environ["SIRIUS_TASKS_DATABASE_URL"]).set(drivername="postgresql+asyncpg"))
sessions = async_sessionmaker(engine)


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    yield
    await engine.dispose()


app = FastAPI(lifespan=lifespan)


@app.post("/users", status_code=201)
async def sign_up(name: str) -> dict[str, UUID]:
    id = uuid4()
    try:
        async with sessions.begin() as session:
            job = await enqueue_async(session, "signups.welcome", {"user": id}, client="signups")
            session.add(User(id=id, name=name))
    except IntegrityError:
        # The transaction has rolled back, and the job with it.
        raise HTTPException(409, "That name is taken.") from None
    return {"user": id, "job": job.id}
