"""monitoring/alerts.yml, checked by Prometheus's own tool and against a running worker."""

import re
import shutil
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.broker import ROOT
from support.live import tape
from support.workers import wait_until

RULES = ROOT / "monitoring" / "alerts.yml"
CASES = RULES.with_name("alerts.test.yml")
ALERTS = re.findall(r"- alert: (\w+)", RULES.read_text())


@pytest.fixture
def promtool():
    if not shutil.which("promtool"):
        pytest.skip("no promtool, which checks the alert rules")

    def run(*arguments, given=None):
        done = subprocess.run(["promtool", *arguments], input=given, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_the_rules_are_valid_and_fire_when_they_should(promtool):
    assert f"{len(ALERTS)} rules found" in promtool("check", "rules", RULES)
    assert "SUCCESS" in promtool("test", "rules", CASES)


@pytest.mark.parametrize("alert", ALERTS)
def test_each_alert_is_seen_to_fire_and_is_documented(alert):
    assert f"alertname: {alert}\n        exp_alerts:\n" in CASES.read_text()
    assert f"| `{alert}` |" in (ROOT / "docs" / "monitoring.md").read_text("utf-8")


def test_a_worker_exports_each_metric_and_label_that_the_rules_name(app):
    app.publish(tape(2000))
    app.broker.produce(app.topic, [None], b"AAA")
    worker = app.start()
    wait_until(lambda: worker.metric("firsttouch_rejects_total", reason="empty_message"), "the tombstone")
    families = text_string_to_metric_families(worker.get("/metrics")[1])
    labels = {sample.name: set(sample.labels) for family in families for sample in family.samples}

    expressions = re.findall(r"expr: (.*?)\n +(?:for|labels):", RULES.read_text(), re.DOTALL)
    assert len(expressions) == len(ALERTS)
    for expression in expressions:
        grouped = {name for names in re.findall(r"by \((.*?)\)", expression) for name in names.split(", ")}
        for name, selector in re.findall(r"(firsttouch_\w+)(\{.*?\})?", expression):
            assert grouped | set(re.findall(r"(\w+)[!=]", selector)) <= labels[name], name
