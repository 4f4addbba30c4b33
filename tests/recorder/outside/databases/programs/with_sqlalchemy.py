from harness import URL, agent, case, caught, run_cases  # isort: skip

import asyncio
from decimal import Decimal

import pandas as pd
from sqlalchemy import ForeignKey, create_engine, event, select, text
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship


class Base(DeclarativeBase):
    pass


class Person(Base):
    __tablename__ = "people"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    owed: Mapped[Decimal | None]
    pets: Mapped[list["Pet"]] = relationship(order_by="Pet.id")


class Pet(Base):
    __tablename__ = "pets"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    owner: Mapped[int] = mapped_column(ForeignKey("people.id"))


def work(session, name):
    session.add(Person(name=name, pets=[Pet(name="Rex"), Pet(name="Tom")]))
    session.commit()
    person = session.scalars(select(Person).where(Person.name == name)).one()
    person.owed = Decimal("2.50")
    session.commit()
    session.add(Person(name=name))
    error = caught(session.commit)
    session.rollback()
    with session.begin_nested():
        streamed = list(session.scalars(select(Person.name).order_by(Person.id).execution_options(yield_per=2)))
    frame = pd.read_sql("SELECT id, name FROM people ORDER BY id", session.connection())
    written = frame.to_sql(f"copy_{name}", session.connection())
    pets = [pet.name for pet in person.pets]
    return person.id, person.owed, pets, type(error).__name__, str(error.orig), streamed, frame.to_dict("list"), written


def url(driver):
    return URL.replace("postgresql", driver) if driver.startswith("postgresql") else f"{driver}:///shop.db"


ENGINES = [create_engine(url(d), pool_pre_ping=True) for d in ("sqlite", "postgresql+psycopg", "postgresql+psycopg2")]
for engine in ENGINES:
    event.listen(engine, "connect", lambda connection, _: connection.cursor().execute("SELECT 2"))
    Base.metadata.create_all(engine)
    engine.dispose()


@case
def synchronously():
    found = []
    for engine in ENGINES:
        with Session(engine) as session:
            found.append(work(session, engine.driver))
    return found


@case
async def asynchronously():
    found = []
    for driver in ("sqlite+aiosqlite", "postgresql+asyncpg", "postgresql+psycopg_async"):
        engine = create_async_engine(url(driver), pool_pre_ping=True)
        async with AsyncSession(engine) as session:
            found.append(await session.run_sync(work, driver.partition("+")[2]))
        await engine.dispose()
    return found


@case
def with_no_server():
    down = create_engine("postgresql+psycopg2://nobody@127.0.0.1:1/none")
    error = caught(lambda: down.connect().execute(text("SELECT 1")))
    return type(error).__name__, str(error.orig)


@agent
def main():
    return asyncio.run(run_cases())


if __name__ == "__main__":
    main()
