"""Statistics on a run's results, shared by the summary, the report and the comparison.

The summary needs only `diagnosis` and `gates`, which must work without the `report` extra.
"""
