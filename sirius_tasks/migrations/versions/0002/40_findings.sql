-- What only some findings have: further locations, a package, aliases, a host name.
ALTER TABLE sirius_tasks.findings ADD COLUMN extras json;
