import re
import sys

import yaml

from services.cli.deployment.folder import SOURCES
from services.encoding.encoder import Encoder
from tests.deploy.programs import needs, output


@needs("promtool")
def test_every_alert_says_what_to_do_and_passes_a_test_that_makes_it_fire():
    output("promtool", "check", "rules", "--lint-fatal", SOURCES / "prometheus/alerts.yml")
    output("promtool", "test", "rules", SOURCES / "prometheus/alerts_test.yml")

    (group,) = yaml.safe_load((SOURCES / "prometheus/alerts.yml").read_text())["groups"]
    tests = yaml.safe_load((SOURCES / "prometheus/alerts_test.yml").read_text())["tests"]
    fired = {case["alertname"] for test in tests for case in test["alert_rule_test"] if case["exp_alerts"]}
    assert fired == {rule["alert"] for rule in group["rules"] if rule["annotations"]["action"]}
    assert len(fired) == len(group["rules"])


@needs("systemd-analyze")
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "fleetbus.service"
    unit.write_text((SOURCES / unit.name).read_text().replace("/opt/fleetbus/bin/fleetbus", sys.executable))

    assert unit.name not in output("sh", "-c", f"systemd-analyze verify {unit} 2>&1")


def test_the_images_step_for_the_encoder_leaves_files_that_load_by_themselves(tmp_path):
    step = re.search(r"RUN \S+/python (.*) /opt/encoder", (SOURCES / "Dockerfile").read_text())[1]

    output(sys.executable, *step.split(), tmp_path / "encoder", cwd=tmp_path)

    assert not any(file.is_symlink() for file in tmp_path.rglob("*"))
    assert Encoder(tmp_path / "encoder")("Hello").any()
