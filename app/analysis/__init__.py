"""Statistics on a run's results, shared by the summary, the report and the comparison.

Only `scores`, `significance`, `verdict` and `model_scores` may need the `report` extra.
"""
