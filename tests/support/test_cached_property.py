import threading
from concurrent.futures import ThreadPoolExecutor

from browsesafe_guard.support.properties import cached_property


def test_one_that_waits_does_not_hold_up_another_instance():
    both = threading.Barrier(2, timeout=30)

    class Page:
        @cached_property
        def records(self):
            return [both.wait()]

    pages = [Page(), Page()]
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda page: page.records, pages))
    assert sorted(found) == [[0], [1]]
    assert pages[0].records is found[0]
