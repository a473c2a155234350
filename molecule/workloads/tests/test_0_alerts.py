"""promtool evaluates the alert rules."""

import subprocess

import pytest
import yaml

from harness import lab

RULES = lab.CHECKOUT / "examples/monitoring/alerts.yml"
NAMES = [rule["alert"] for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]]
DAY, MINUTES = 86400, 1500
# promtool's clock starts at 0. Each value is a start and what each minute adds.
HEALTHY = {
    'up{job="kubekeel"}': (1, 0),
    'kubekeel_check_failing{check="DNS",severity="critical"}': (0, 0),
    "kubekeel_checked_timestamp_seconds{}": (0, 60),
    "kubekeel_joined_timestamp_seconds{}": (0, 0),
    'kubekeel_certificate_expiry_timestamp_seconds{certificate="kubelet"}': (130 * DAY, 0),
    "kubekeel_certificate_lifetime_seconds{}": (365 * DAY, 0),
    'kubekeel_ca_expiry_timestamp_seconds{ca="etcd"}': (40 * DAY, 0),
    "kubekeel_snapshot_timestamp_seconds{}": (0, 45),
    "kubekeel_snapshot_copy_timestamp_seconds{}": (0, 45),
    "kubekeel_snapshot_interval_seconds{}": (21600, 0),
    "kubekeel_record_generation{}": (7, 0),
    'kubekeel_record_generation{node="other"}': (7, 0),
    "kubekeel_rotation_unfinished{}": (0, 0),
    'kubekeel_repairs_total{kind="kernel"}': (3, 0),
}
CASES = [
    ("", {}),
    ("", {"kubekeel_snapshot_timestamp": (0, 0), "kubekeel_snapshot_interval": (0, 0)}),
    ("", {"kubekeel_snapshot_timestamp": (0, 0), "kubekeel_joined": (DAY, 0)}),
    ("KubekeelDown", {"up": (0, 0)}),
    ("KubekeelChecksStuck", {"kubekeel_checked": (0, 0)}),
    ("KubekeelCheckFailing", {"kubekeel_check_failing": (1, 0)}),
    ("KubekeelCertificateNotRenewed", {"kubekeel_certificate_expiry": (50 * DAY, 0)}),
    ("KubekeelCAExpiring", {"kubekeel_ca_expiry": (20 * DAY, 0)}),
    ("KubekeelSnapshotOld", {"kubekeel_snapshot_timestamp": (0, 0)}),
    ("KubekeelSnapshotCopyOld", {"kubekeel_snapshot_copy": (0, 0)}),
    ("KubekeelRecordBehind", {"kubekeel_record_generation{}": (6, 0)}),
    ("KubekeelRotationUnfinished", {"kubekeel_rotation": (1, 0)}),
    ("KubekeelRepairingOften", {"kubekeel_repairs": (0, 1)}),
]


def test_every_rule_has_a_case():
    assert [name for name, _ in CASES if name] == NAMES


@pytest.mark.parametrize(("alert", "faults"), CASES)
def test_a_fault_fires_its_alert_and_no_other(tmp_path, alert, faults):
    series = []
    for name, healthy in HEALTHY.items():
        start, step = next((value for prefix, value in faults.items() if name.startswith(prefix)), healthy)
        labelled = name.replace("{", '{instance="s1",').replace(",}", "}")
        series.append({"series": labelled, "values": f"{start}+{step}x{MINUTES}"})
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": f"{MINUTES}m",
        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else [],
    }
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [test]}))
    done = subprocess.run([lab.promtool(), "test", "rules", tmp_path / "test.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
