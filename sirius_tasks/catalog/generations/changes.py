"""Carries out a change: audit, commit the plan to PostgreSQL, activate it in Valkey, record the generation."""

import json
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import msgspec
from redis import Redis
from sqlalchemy import delete, insert, select, update

from sirius_tasks.catalog import identity, keys, valkey
from sirius_tasks.catalog.draft import Draft
from sirius_tasks.catalog.generations import history, receipts
from sirius_tasks.catalog.generations.audit import adopt, audit, open_draft
from sirius_tasks.catalog.generations.history import State
from sirius_tasks.catalog.generations.plans import AUDIT_ACTIONS, Action, Change, Plan, Version
from sirius_tasks.catalog.generations.reports import Report, as_result, make_report
from sirius_tasks.catalog.layouts import LAYOUTS, Layout
from sirius_tasks.catalog.models import Generation
from sirius_tasks.catalog.notifications import sending as notifications
from sirius_tasks.catalog.sources import remembered
from sirius_tasks.catalog.sources.merge import Ownership
from sirius_tasks.core.text import storable
from sirius_tasks.jobs import Defer, Run, enqueue

_ROUNDS = 10

Planner = Callable[[Draft, Mapping[str, Ownership]], Change]


def change_catalog(run: Run, layout: Layout, prepare: Callable[[Run, Layout], Planner] | None = None) -> dict[str, Any]:
    """Runs one change to its end, and returns the job's result. Without `prepare` it is the audit alone.

    `prepare` reads the source. It is called only if no earlier attempt has left a plan that still holds.
    """
    prepared = prepare and cache(prepare)
    try:
        with valkey.connect() as client:
            steps = _Steps(run, layout, client)
            report = steps.resume()
            for _ in range(_ROUNDS):
                if report is None and steps.adopt_if_switched():
                    report = steps.attempt(prepared and prepared(run, layout))
                if report:
                    return as_result(run, report)
    except valkey.ValkeyDown as error:
        raise Defer(2, error.detail) from None
    raise Defer(1, "Others keep changing the keys that this change would replace.")


@dataclass
class _Position:
    """The state on which the next step builds."""

    draft: Draft
    known: State
    marker: str | None  # the one that Valkey holds
    owners: dict[str, Ownership]


class _Steps:
    def __init__(self, run: Run, layout: Layout, client: Redis) -> None:
        self.run, self.session, self.layout, self.catalog, self.client = run, run.session, layout, layout.name, client
        self.dry_run = bool(run.payload.get("dry_run"))
        self.audited: list[Change] = []  # the generations that this job's audit has made
        self.valkey = identity.identify(self.session, client)
        run.commit()  # releases the rows that identify() wrote, which other workers would wait for

    def resume(self) -> Report | None:
        """Activates or discards a plan that an interrupted attempt left. Returns a report if that ends this job."""
        planned = select(Generation.marker, Generation.old_marker, Generation.plan, Generation.valkey)
        row = self.session.execute(
            planned.where(Generation.catalog == self.catalog, Generation.number.is_(None))
        ).first()
        if row is None:
            return None
        if row.valkey != self.valkey.id:
            self._discard_plan(row.marker)
            return None
        plan = msgspec.json.decode(row.plan, type=Plan)
        own = plan.run_id == self.run.run_id and plan.change.action not in AUDIT_ACTIONS
        values = history.values(self.session, self.catalog, {key: new for key, new in plan.writes.items() if new})
        if not self._activate(plan, row.old_marker, row.marker, {key: values.get(key) for key in plan.writes}, own):
            return None
        number = self._record(plan, row.marker)
        if own:
            snapshot = valkey.read_snapshot(self.client, self.catalog)
            self._follow_up(plan.change, open_draft(self.layout, snapshot, history.state(self.session, self.catalog)))
            return self._report(plan.change, number, new=True)
        if plan.run_id == self.run.run_id:
            self.audited.append(plan.change)
        self.run.commit()
        return None

    def adopt_if_switched(self) -> bool:
        """If the last generation is another Valkey's, records this one's content. False means: try again."""
        switched = [catalog for catalog in LAYOUTS if identity.is_switch(self.session, catalog, self.valkey)]
        if switched:
            self.valkey.wait_until_certain()
        if self.catalog not in switched:
            return True
        snapshot = valkey.read_snapshot(self.client, self.catalog)
        known = history.state(self.session, self.catalog)
        found, draft = (
            adopt(self.session, self.layout, self.valkey.id, snapshot),
            open_draft(self.layout, snapshot, known),
        )
        self._recall(found, draft, history.owners(self.session, self.catalog))
        if self._apply(found, draft, known, snapshot.marker, final=False) is None:
            return False
        self.run.commit()
        self.audited.append(found)
        return True

    def attempt(self, planner: Planner | None) -> Report | None:
        """Audits, plans and applies the change. Returns None if someone wrote to Valkey in between."""
        snapshot = valkey.read_snapshot(self.client, self.catalog)
        known = history.state(self.session, self.catalog)
        now = _Position(
            open_draft(self.layout, snapshot, known), known, snapshot.marker, history.owners(self.session, self.catalog)
        )
        if found := audit(self.session, self.layout, self.valkey.id, snapshot, known, now.draft):
            if found.action is Action.RESTORED:
                self._repair(found, now)  # in the same step, so that nothing unusable is put back even for a moment
            elif snapshot.marker != known.marker:
                self._recall(found, now.draft, now.owners)
            if not self._advance(found, now):
                return None
        if now.known.outdated and not self.dry_run:
            history.replace_infos(self.session, self.catalog, {key: now.draft.info(key) for key in now.known.outdated})
        repairs = Change(Action.REPAIRED)
        self._repair(repairs, now)
        if now.draft.writes() and not self._advance(repairs, now):
            return None
        if planner is None:
            self._follow_up(repairs, now.draft)
            return self._report(self._summary(repairs), now.known.number, new=bool(self.audited))
        change = planner(now.draft, now.owners)
        self._repair(change, now)
        change.relisted = sorted({*change.relisted, *(each for step in self.audited for each in step.relisted)})
        if self.dry_run:
            return self._report(change, now.known.number, new=False)
        history.store_blobs(self.session, self.catalog, now.draft.attachments)
        if not now.draft.writes():
            self._record_ownership(change, now.known.number)
            self._follow_up(change, now.draft)
            return self._report(change, now.known.number, new=False)
        if (number := self._apply(change, now.draft, now.known, now.marker, final=True)) is None:
            return None
        self._follow_up(change, now.draft)
        return self._report(change, number, new=True)

    def _recall(self, found: Change, draft: Draft, owners: Mapping[str, Ownership]) -> None:
        """After a restore of the database, takes from Valkey's receipt what we have written since the backup."""
        if receipt := receipts.read_if_newer(self.session, self.client, self.catalog):
            found.owners = {key: None for key in owners if key not in receipt.owners}
            found.owners |= {key: owner for key, owner in receipt.owners.items() if owner != owners.get(key)}
            draft.forgotten = receipt.written

    def _follow_up(self, change: Change, draft: Draft) -> None:
        if self.layout.follow_up:
            owners, marker = history.owners(self.session, self.catalog), history.head(self.session, self.catalog)[1]
            change.notes += self.layout.follow_up(self.session, self.client, draft, owners, marker)

    def _repair(self, change: Change, now: _Position) -> None:
        fence = None if self.dry_run else self.run.commit
        self.layout.repair(self.session, now.draft, change, change.owners_after(now.owners), fence)

    def _advance(self, change: Change, now: _Position) -> bool:
        """Applies one of the audit's changes, and moves `now` past it. False if Valkey changed in between."""
        if not self.dry_run:
            if self._apply(change, now.draft, now.known, now.marker, final=False) is None:
                return False
            self.run.commit()
            now.known = history.state(self.session, self.catalog)
            now.marker = now.known.marker
        now.draft, now.owners = now.draft.next_draft(), change.owners_after(now.owners)
        self.audited.append(change)
        return True

    def _summary(self, repairs: Change) -> Change:
        """An audit job's changes as one. `repairs` is its last look, which knows what is still wrong."""
        steps = [step for step in self.audited if step is not repairs] + [repairs]
        action = self.audited[0].action if self.audited else Action.UNCHANGED
        summary = Change(action, unusable=repairs.unusable, unlisted=repairs.unlisted, notes=repairs.notes)
        for step in steps:
            summary.added += step.added
            summary.updated += sorted(set(step.updated).difference(summary.ids))
            summary.removed += step.removed
            summary.corrected += step.corrected
            summary.relisted += step.relisted
            summary.files_written += step.files_written
        return summary

    def _report(self, change: Change, generation: int, *, new: bool) -> Report:
        return make_report(self.catalog, change, generation, new=new, dry_run=self.dry_run)

    def _apply(self, change: Change, draft: Draft, known: State, old_marker: str | None, final: bool) -> int | None:
        marker = secrets.token_hex(16)
        plan = self._store_plan(change, draft, known, old_marker, marker)
        return self._record(plan, marker) if self._activate(plan, old_marker, marker, draft.writes(), final) else None

    def _store_plan(self, change: Change, draft: Draft, known: State, old_marker: str | None, marker: str) -> Plan:
        writes = draft.writes()
        # An audit records every key. Any other change follows an audit, so only the keys that it writes can differ.
        moving = draft.values.keys() | known.digests.keys() if change.action in AUDIT_ACTIONS else writes.keys()
        digests = {key: _digest(draft.get(key)) for key in moving | writes.keys()}
        versions = {
            key: _version(draft, key, new, by_us=key in writes or new == draft.forgotten.get(key))
            for key, new in digests.items()
            if new != known.digests.get(key)
        }
        guarded = {
            *writes,
            *(other for key in writes if not keys.is_manifest(key) for other in keys.keys_of_entry(key)),
        }
        plan = Plan(
            run_id=self.run.run_id,
            change=change,
            expected={key: _digest(draft.before.get(key)) for key in guarded},
            writes={key: digests[key] for key in writes},
            versions=versions,
        )
        blobs = {digest: draft.values[key] for key in versions.keys() | writes.keys() if (digest := digests[key])}
        history.store_blobs(self.session, self.catalog, blobs)
        self.session.execute(
            insert(Generation).values(
                marker=marker,
                catalog=self.catalog,
                valkey=self.valkey.id,
                plan=msgspec.json.encode(plan).decode(),
                old_marker=old_marker and storable(old_marker),
                action=change.action,
                source=change.source and change.source.name,
                commit=change.source and change.source.commit,
                target=change.target and change.target.generation,
                undone=change.target.base if change.target and change.target.undo else None,
                client=self.run.client,
                job_id=self.run.id,
                added=len(change.added),
                updated=len(change.updated),
                removed=len(change.removed),
                ids=change.ids,
                rejected=remembered.first_files(map(vars, change.rejected)),
                corrected=remembered.first_files(map(vars, change.corrected)),
            )
        )
        return plan

    def _activate(
        self, plan: Plan, old_marker: str | None, marker: str, writes: dict[str, bytes | None], protect: bool
    ) -> bool:
        receipt = receipts.make(self.session, self.catalog, self.valkey.id, plan, marker)
        self.run.commit(protect=protect)
        permit = valkey.issue_permit(self.client, self.catalog)
        # Check that we still own the job after issuing the permit, so that only the current owner holds a valid one.
        # The marker is not enough: after a wipe it is missing again, which a frozen former owner may expect.
        self.run.commit()
        active = valkey.activate(
            self.client,
            self.catalog,
            permit=permit,
            old_marker=old_marker,
            new_marker=marker,
            expected=plan.expected,
            writes={**writes, **receipt},
        )
        if not active:
            self._discard_plan(marker)
        return active

    def _discard_plan(self, marker: str) -> None:
        self.session.execute(delete(Generation).where(Generation.marker == marker))
        self.run.commit()  # removes the plan for good, even if the job now fails

    def _record(self, plan: Plan, marker: str) -> int:
        """Gives the activated plan its generation number. The caller commits, at the latest with the job's end."""
        number = history.head(self.session, self.catalog)[0] + 1
        active = update(Generation).where(Generation.marker == marker).values(number=number, plan=None)
        client = self.session.execute(active.returning(Generation.client)).scalar_one()
        by_us = plan.change.action not in AUDIT_ACTIONS
        versions = {
            key: replace(new, by_us=by_us) if new and new.by_us is None else new for key, new in plan.versions.items()
        }
        history.store_versions(self.session, self.catalog, number, versions)
        self._record_ownership(plan.change, number)
        if plan.change.switch:
            remembered.detach_all(self.session, self.catalog)
            if self.layout.notifies:
                notifications.forget_sent(self.session)
        if plan.change.notify:
            enqueue(self.session, "templates.notify", {"generation": number}, client=client)
        return number

    def _record_ownership(self, change: Change, number: int) -> None:
        history.store_owners(self.session, self.catalog, number, change.owners)
        remembered.record(self.session, self.catalog, change, number, self.run.client)


def _digest(value: bytes | None) -> str | None:
    return None if value is None else valkey.digest_of(value)


def _version(draft: Draft, key: str, digest: str | None, *, by_us: bool) -> Version | None:
    info = draft.info(key) if keys.is_envelope(key) else None
    return Version(digest, json.dumps(vars(info)) if info else None, by_us) if digest else None
