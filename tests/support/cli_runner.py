"""Run the `foveate` program in the test's process, and read the tables that it writes."""

import csv
from pathlib import Path

from click.testing import CliRunner

from foveate_app.cli.program import program


def run_foveate(*arguments, expected_status=0):
    """Run the program with `arguments`, check `expected_status`, and return click's result."""
    result = CliRunner().invoke(program, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == expected_status, result.output
    return result


def run_analyze(*arguments, expected_status=0):
    """Call `run_foveate` for the `analyze` command, with `arguments` and `expected_status`."""
    return run_foveate("analyze", *arguments, expected_status=expected_status)


def read_csv_rows(path):
    """Return the rows of the CSV file at `path`, each as a dict by column name."""
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def read_csv_column(path, column_name):
    """Return the strings in the column `column_name` of the CSV file at `path`."""
    return [row[column_name] for row in read_csv_rows(path)]
