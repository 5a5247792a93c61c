import re

from tests.support.processes import Sandbox


def test_up_prints_a_link_that_signs_the_operator_in_once():
    with Sandbox() as box:
        log = box.up().until_it_says("That link works once").log
        secret = re.search(rf"{box.url}/sign-in#(\w+)", log)[1]

        assert [box.http("POST", "/sign-in", {"secret": secret})[0] for _ in range(2)] == [200, 401]
