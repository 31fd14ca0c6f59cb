-- Each file that a scan did not examine, with the reason. A gap that is not about one file has no path.
CREATE TABLE sirius_tasks.unexamined_files (
    scan_id uuid NOT NULL REFERENCES sirius_tasks.scans ON DELETE CASCADE,
    position integer NOT NULL,
    status text NOT NULL CHECK (status IN ('gap', 'skipped', 'noted', 'excluded')),
    path text COLLATE "C",
    tool text,
    reason text NOT NULL,
    skip text,
    PRIMARY KEY (scan_id, position)
);

-- While the gate is incomplete: a sentence on whether the findings so far would fail it.
ALTER TABLE sirius_tasks.scans ADD COLUMN gate_outlook text;
