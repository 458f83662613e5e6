"""The whole bot in simulated time, under schedules of actions, faults and crashes drawn from seeds.

Real: the Bolt app and its handlers, the engine, jobs, budget, delivery, and SQLite. Simulated: the
clock, when jobs and transactions get their turn, Slack's servers, the model and recall.
"""
