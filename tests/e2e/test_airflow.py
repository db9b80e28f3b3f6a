"""The sensor, in a DAG that Airflow itself runs."""

import json
import os
import shutil
import subprocess

from driver import BINARY, ROOT
from landed import LANDING, at, sale
from pages import blocks


def test_a_job_starts_only_when_its_hour_is_final(gate):
    gate.configure(LANDING)
    gate.append("orders.jsonl", sale("a", 8), sale("b", 10), sale("c", 11))
    gate.replay("--from", at(10))
    (gate.folder / "dags").mkdir()
    dag = shutil.copy(ROOT / "tests/e2e/final_partitions_dag.py", gate.folder / "dags")
    environment = os.environ | {
        "AIRFLOW_HOME": str(gate.folder),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "PYTHONPATH": str(ROOT / "python"),
        "TIDEGATE_PROGRAM": str(BINARY),
    }
    for arguments in (["-m", "airflow", "db", "migrate"], [dag]):
        command = [ROOT / "scripts/airflow-python", *arguments]
        subprocess.run(command, cwd=gate.folder, env=environment, check=True)
    states = json.loads((gate.folder / "states.json").read_text())
    assert states == {"final": "success", "job": "success", "early": "skipped", "gap": "failed"}
    report = json.loads((gate.folder / "job.json").read_text())
    assert (report["until"], report["watermark"], report["changed"]) == (at(11), at(12), [])


def test_the_manuals_example_builds_its_tasks(gate):
    (example,) = (block for block in blocks("docs/python.md", "python") if "airflow" in block)
    script = (
        "from airflow.sdk import DAG, BaseOperator\n"
        "with DAG('manual'):\n"
        "    job = BaseOperator(task_id='job')\n"
        f"    exec({example!r})\n"
        "assert job.upstream_task_ids == {'orders_are_final'}"
    )
    environment = os.environ | {"AIRFLOW_HOME": str(gate.folder), "PYTHONPATH": str(ROOT / "python")}
    subprocess.run([ROOT / "scripts/airflow-python", "-c", script], env=environment, check=True)
