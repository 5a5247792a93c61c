"""The manifests meet a real API server. It has no nodes, so no pod runs."""

import base64
import json
import subprocess
from contextlib import ExitStack
from functools import partial

import pytest
import yaml

from tests.deploy.programs import needs, output, running
from tests.support.processes import free_port, wait_for


def built(box):
    box.text("deploy")
    return list(yaml.safe_load_all(output("kubectl", "kustomize", box.deployment)))


@needs("kubectl")
def test_each_departments_agents_have_a_deployment_a_secret_and_a_scaler_of_their_own(box):
    found = {(each["kind"], each["metadata"]["name"]): each for each in built(box)}

    def secret(name):
        return {key: base64.b64decode(value).decode() for key, value in found["Secret", name]["data"].items()}

    scaled = [
        each["spec"]["scaleTargetRef"]["name"] for (kind, _), each in found.items() if kind == "ScaledObject"
    ]
    assert len(scaled) == 3 and all("replicas" not in found["Deployment", name]["spec"] for name in scaled)
    pod = found["Deployment", "agent-support"]["spec"]["template"]["spec"]
    variables = secret(pod["containers"][0]["envFrom"][0]["secretRef"]["name"])
    assert variables["SUPPORT_KEY"] == 'support $ecret "1" #2' and "TECH_KEY" not in variables
    mounted = pod["volumes"][-1]["secret"]
    files = {item["path"]: secret(mounted["secretName"])[item["key"]] for item in mounted["items"]}
    assert files == {
        "handbook/leave.md": "Ask first.",
        "fleet.yaml": box.charter.read_text(),
        "profiles/support/skills/zwroty 💸/SKILL.md": "Refund kindly.",
    }
    references = found["TriggerAuthentication", "redis"]["spec"]["secretTargetRef"]
    given = {each["parameter"]: secret(each["name"])[each["key"]] for each in references}
    assert given["addresses"] == "redis.fleetbus.svc:6379"
    assert variables["FLEETBUS_REDIS_URL"] == f"redis://:{given['password']}@redis:6379"


@pytest.fixture
def kubectl(tmp_path):
    etcd, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    key, tokens = tmp_path / "key.pem", tmp_path / "tokens.csv"
    output("openssl", "genrsa", "-out", key, 2048)
    tokens.write_text("a-token,tester,1,system:masters\n")
    store = f"""etcd --data-dir {tmp_path}/etcd --listen-client-urls {etcd} --advertise-client-urls {etcd}
        --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"""
    server = f"""kube-apiserver --etcd-servers {etcd} --cert-dir {tmp_path} --token-auth-file {tokens}
        --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {port}
        --endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24 --service-account-issuer test
        --service-account-key-file {key} --service-account-signing-key-file {key}"""
    client = f"""kubectl --kubeconfig /dev/null --cache-dir {tmp_path}/cache --server https://127.0.0.1:{port}
        --token a-token --certificate-authority {tmp_path}/apiserver.crt""".split()
    with ExitStack() as stack:
        stack.enter_context(running(store.split(), tmp_path / "etcd.log"))
        stack.enter_context(running(server.split(), tmp_path / "apiserver.log"))
        wait_for(
            lambda: not subprocess.run([*client, "get", "--raw", "/readyz"], capture_output=True).returncode
        )
        yield partial(output, *client)


def stand_in_for_keda(kind):
    """KEDA's own definitions are not installed, so its objects' fields go unchecked here."""
    plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1alpha1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": kind, "plural": plural}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.keda.sh"},
        "spec": {"group": "keda.sh", "scope": "Namespaced", "names": names, "versions": [version]},
    }


@needs("kubectl", "kube-apiserver", "etcd", "openssl")
def test_an_api_server_takes_the_manifests_with_no_warning_and_then_a_changed_charter(box, kubectl):
    for kind in ("ScaledObject", "TriggerAuthentication"):
        kubectl("create", "--filename", "-", input=json.dumps(stand_in_for_keda(kind)))
    kubectl("wait", "--for", "condition=established", "crd", "--all")
    # The namespace warns of any pod that the `restricted` standard would refuse.
    apply = ("apply", "--server-side", "--validate=strict", "--warnings-as-errors", "--kustomize")

    for company in ("Acme", "Acme Two"):
        box.save(yaml.safe_load(box.charter.read_text()) | {"company": company})
        box.text("deploy")
        kubectl(*apply, box.deployment)

    assert len(kubectl("get", "jobs", "--namespace", "fleetbus", "--output", "name").split()) == 2
