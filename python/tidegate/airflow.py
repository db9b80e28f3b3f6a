"""An Airflow sensor for final partitions. It needs the extra `airflow`."""

import contextlib
import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from airflow.sdk import BaseSensorOperator, PokeReturnValue
from airflow.sdk.exceptions import AirflowFailException

from tidegate._command import Command
from tidegate._errors import PipelineError


class FinalPartitionSensor(BaseSensorOperator):  # type: ignore[misc]
    """Waits until the partition that ends at `until` is final, as `tidegate wait` does.

    Name the table by `path` (a folder, an `s3://` address or a pipeline file), by `catalog` and `table`, or
    by a node's address in `connect`. `flags` takes the command's other flags. The task's XCom is the report
    of `wait --json`.

    A partition that can never become final by waiting fails the task with no retry. With
    `accept_forced=False`, so does one that was forced.
    """

    template_fields: Sequence[str] = ("until", "path", "catalog", "table", "connect", "finalize", "flags")

    def __init__(
        self,
        *,
        until: str | datetime = "{{ data_interval_end }}",
        path: str | None = None,
        catalog: str | None = None,
        table: str | None = None,
        connect: str | None = None,
        finalize: str | None = None,
        flags: Sequence[str] = (),
        accept_forced: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.until = until
        self.path = path
        self.catalog = catalog
        self.table = table
        self.connect = connect
        self.finalize = finalize
        self.flags = flags
        self.accept_forced = accept_forced

    def poke(self, context: Any) -> PokeReturnValue:
        names = ("until", "catalog", "table", "connect", "finalize")
        arguments = [f"--{name}={getattr(self, name)}" for name in names if getattr(self, name) is not None]
        arguments += [*self.flags, *(["--", self.path] if self.path is not None else [])]
        try:
            with contextlib.ExitStack() as stack:
                output = Command(stack).output(
                    ["wait", "--json", "--timeout=0s", *arguments], statuses=(0, 1)
                )
        except PipelineError as error:
            raise AirflowFailException(str(error)) from error
        report = json.loads(output)
        if report["incomplete"]:
            raise AirflowFailException(f"the partition is not whole: {report['fault']}")
        if report["forced"] and not self.accept_forced:
            raise AirflowFailException(f"the partition that ends at {report['until']} was forced to be final")
        self.log.info("the watermark is %s; %s", report["watermark"], report["fault"] or "no fault")
        return PokeReturnValue(report["reached"], report)
