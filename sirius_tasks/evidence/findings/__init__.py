"""Reading, matching and triaging the findings of published scans."""
