import pytest
import yaml

from services.cli.running.host import WORKERS


def contents(folder):
    return {str(file.relative_to(folder)): file.read_text() for file in folder.rglob("*") if file.is_file()}


def holders(box, secret):
    return {name for name, text in contents(box.deployment).items() if secret in text}


def objects(box, name, kind):
    documents = yaml.safe_load_all((box.deployment / f"kubernetes/{name}.yaml").read_text())
    return {each["metadata"]["name"]: each["spec"] for each in documents if each and each["kind"] == kind}


def test_every_worker_is_deployed_and_each_secret_goes_only_where_it_is_used(box):
    (box.folder / "profiles/support/.env").write_text("HIDDEN=nobodys-secret")
    (box.folder / "profiles/support/link.md").symlink_to(box.folder / ".env")

    written = box.json(
        "deploy",
        https_proxy="http://nobodys-secret@proxy.example.com",
        FLEETBUS_PUBLIC_URL="https://fleet.example.com",
    )

    pods = [each["template"]["spec"] for each in objects(box, "workers", "Deployment").values()]
    assert {word for pod in pods for word in pod["containers"][0]["command"]} >= set(WORKERS)
    assert holders(box, "support $ecret") == {"secrets/agent-support.env"}
    assert holders(box, "tech-secret") == {"secrets/agent-tech.env"}
    assert holders(box, "hook-secret") == holders(box, "bot-secret") == {"secrets/edge.env"}
    assert holders(box, "FLEETBUS_PUBLIC_URL=https://fleet.example.com") == {"secrets/edge.env"}
    assert holders(box, "voice-secret") == {"secrets/transcriber.env"}
    assert holders(box, (box.deployment / "secrets/token").read_text()) == {
        "secrets/token",
        "secrets/edge.env",
    }
    assert holders(box, "nobodys-secret") == holders(box, str(box.folder)) == set()
    assert box.deployment.stat().st_mode & 0o077 == 0
    (warning,) = written["warnings"]
    assert warning.startswith("UNSET_KEY is not set, so agent-r-d-d-")


def test_a_second_run_changes_only_the_job_and_what_the_charter_changed(box):
    box.text("deploy")
    first = contents(box.deployment)
    box.text("deploy")
    changed = {name for name, _ in contents(box.deployment).items() ^ first.items()}
    assert changed == {"kubernetes/apply.yaml"}

    charter = yaml.safe_load(box.charter.read_text())
    del charter["profiles"]["support"]
    box.save(charter)
    box.text("deploy")

    assert holders(box, "support $ecret") == holders(box, "Refund kindly") == set()
    assert contents(box.deployment)["secrets/edge.env"] == first["secrets/edge.env"]


@pytest.mark.parametrize(
    ("url", "kind", "metadata", "secrets"),
    [
        (
            "rediss://app:p%40ss@db.example.com:6380/2?fleet=acme",
            "redis-streams",
            {"databaseIndex": "2", "enableTLS": "true"},
            "addresses=db.example.com:6380\nusername=app\npassword=p@ss\n",
        ),
        (
            "redis+sentinel://a.example.com,b.example.com/main?fleet=acme",
            "redis-sentinel-streams",
            {"databaseIndex": "0", "enableTLS": "false", "sentinelMaster": "main"},
            "addresses=a.example.com:26379,b.example.com:26379\n",
        ),
    ],
)
def test_a_redis_of_your_own_replaces_the_bundled_one_and_keda_follows(box, url, kind, metadata, secrets):
    box.text("deploy", FLEETBUS_REDIS_URL=url)

    (trigger,) = objects(box, "scaling", "ScaledObject")["agent-support"]["triggers"]
    assert trigger["type"] == kind
    assert trigger["metadata"] == {"stream": "{acme}:queue:agent:support", "streamLength": "8"} | metadata
    assert (box.deployment / "secrets/keda.env").read_text() == secrets
    assert not objects(box, "redis", "StatefulSet")
    assert "redis" not in yaml.safe_load((box.deployment / "compose.yaml").read_text())["services"]


def test_files_too_large_for_a_secret_come_from_a_volume(box):
    (box.folder / "profiles/support/manual.md").write_text("x" * 1024 * 1024)

    assert "volume claim named 'files'" in box.json("deploy")["warnings"][-1]

    volumes = objects(box, "workers", "Deployment")["core"]["template"]["spec"]["volumes"]
    assert {"name": "files", "persistentVolumeClaim": {"claimName": "files", "readOnly": True}} in volumes


def test_what_cannot_be_deployed_is_refused_in_a_sentence(box):
    before = contents(box.folder)
    assert "holds other files" in box.error("deploy", "--into", ".")
    assert "cannot be used: Not a directory" in box.error("deploy", "--into", "fleet.yaml")
    assert contents(box.folder) == before
    assert "No container can reach" in box.error("deploy", FLEETBUS_REDIS_URL=f"unix://{box.folder}/socket")
    assert box.error("deploy", TECH_KEY="one\nOTHER=two").startswith("TECH_KEY has several lines")
    assert box.run("deploy", "--name", "My Fleet").returncode == 2
