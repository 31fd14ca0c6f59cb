"""Gets a scan's result from the scanner into PostgreSQL exactly once. `evidence/tasks.py` runs the steps in order.

1. `step1_bind`: run the scan, check its manifest, and save the result's digests in the job's checkpoint.
2. `step2_insert`: lock the scan, then fetch, verify and insert each page of findings without committing.
3. `step3_commit`: add the artifacts, summary and gate, and commit all of it with `scanner_persisted`.
4. `step4_acknowledge`: only after that commit, tell the scanner that it may drop the result.
5. `step5_clean_up`: finish the job. If the acknowledgement failed, a clean-up job repeats it.
"""
