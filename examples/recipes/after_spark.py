"""The last task of a Spark or Databricks job: publish the table that it has written, and fail if a person is needed.

Install the wheel as a library of the task, and give it the path of a settings file.
"""

import json
import subprocess
import sys


def publish(settings_file: str) -> None:
    command = ["report-fanout", "run", "--json", "--config", settings_file]
    outcome = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    # The table has just been written, so `waiting` and `paused` are failures here too.
    if outcome["state"] not in ("published", "upToDate"):
        raise RuntimeError(f"{outcome['state']}: {outcome['reason']}")
    # With a folder for each day, the site can be up to date with yesterday's while today's is not ready.
    if outcome["newerDataNotReady"]:
        raise RuntimeError("; ".join(outcome["warnings"]))
    print(f"Generation {outcome['generation']} has {outcome['reports']} reports.")


if __name__ == "__main__":
    publish(sys.argv[1])
