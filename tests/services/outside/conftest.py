import subprocess

import pytest


@pytest.fixture
def private_network():
    """These tests change the network, or run others' programs, so they refuse one that leads anywhere."""
    routes = subprocess.run(["ip", "route"], check=True, capture_output=True).stdout
    assert not routes, "Run this test in a network namespace of its own: unshare -rn pytest …"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
