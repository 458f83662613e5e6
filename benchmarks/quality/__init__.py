"""How many checkable objectives Taskthread solves, against two baselines. See docs/quality.md."""
