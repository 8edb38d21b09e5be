"""The walk-throughs in examples/jobs, run as a user runs them."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support import command, json_lines, read_table

JOBS = Path(__file__).resolve().parents[1] / "examples" / "jobs"


def done(job):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = ["bash", JOBS / job / "run.sh", job]
    result = subprocess.run(script, capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert result.returncode == 0, result.stdout + result.stderr
    return Path(job)


def test_the_registrar_keeps_the_budget_and_records_overrides():
    folder = done("registrar")
    rows = read_table(folder / "results/results.csv")
    spent = sum(float(row["work.price"]) for row in rows if row["selected"] == "true")
    assert 0 < spent <= 50_000 < sum(float(row["work.price"]) for row in rows if row["verdict"] == "accept")
    assert [row["id"] for row in rows if row["recused"] == "Trustees"] == ["p101", "p105", "p109", "p113"]
    assert f"comes to {spent:,.0f}" in (folder / "results/report.html").read_text(encoding="utf-8")
    assert "overruled 1 " in command("audit", "report", folder / "decisions.sqlite").stdout


def test_the_prize_is_read_blind_and_every_entrant_gets_a_letter():
    folder = done("prize")
    shown = "".join(file.read_text(encoding="utf-8") for file in (folder / "results").rglob("*.*"))
    shown += (folder / "decisions.sqlite").read_bytes().decode("latin-1")
    verdicts = {r["id"]: r["verdict"] for r in json_lines((folder / "results/results.jsonl").read_text())}
    entrants = read_table(folder / "unblinded/entrants.csv")
    assert [row["email"] for row in entrants] == [row["Email"] for row in read_table(folder / "entries.csv")]
    for row in entrants:
        assert row["verdict"] == verdicts[row["blind_id"]] != "decline"
        assert f"Dear {row['author']}," in (folder / "unblinded" / row["letter"]).read_text(encoding="utf-8")
        assert not any(row[column] in shown for column in ("author", "email", "title"))


def test_the_engineer_serves_picks_and_sees_whom_a_change_affects():
    folder = done("engineer")
    assert len({pick["id"] for pick in json.loads((folder / "picks.json").read_text())["picks"]}) == 3
    week, review = json_lines((folder / "last-week.jsonl").read_text()), (folder / "review.md").read_text()
    lost = [r["id"] for r in week if r["verdict"] == "accept" and r["judgment"]["score"] < 1]
    assert lost and all(f"| {id} | accept | reject |" in review for id in lost) and "stricter" in review
