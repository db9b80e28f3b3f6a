"""A DAG as a user would write it. Run as a program, Airflow runs it once and prints how each task ended."""

import json
from datetime import UTC, datetime

from airflow.sdk import DAG, task
from tidegate.airflow import FinalPartitionSensor

with DAG("hourly", schedule="@hourly", start_date=datetime(2026, 1, 1, tzinfo=UTC)) as dag:

    @task
    def job(report):
        with open("job.json", "w") as file:
            json.dump(report, file)

    job(FinalPartitionSensor(task_id="final", path="lake", poke_interval=0.1, timeout=60).output)
    FinalPartitionSensor(
        task_id="early",
        path="lake",
        until="2026-01-01T20:00:00Z",
        poke_interval=0.1,
        timeout=0.3,
        soft_fail=True,
    )
    FinalPartitionSensor(task_id="gap", path="lake", until="2026-01-01T09:00:00Z", retries=5)

if __name__ == "__main__":
    run = dag.test(logical_date=datetime(2026, 1, 1, 11, tzinfo=UTC))
    with open("states.json", "w") as states:
        json.dump({each.task_id: each.state for each in run.get_task_instances()}, states)
