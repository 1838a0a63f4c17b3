"""`python -m unittest`, and any script that calls `unittest.main`."""

from __future__ import annotations

import unittest
from typing import Any

from .driver import Driver
from .link import Link
from .listing import Listing


def attach(program: Any) -> None:
    driver, run_tests = Driver(Link()), program.runTests

    def run_ordered_tests() -> None:
        program.test = unittest.TestSuite([program.test])
        listing = Listing(program.test)
        collection = {
            "tests": list(listing.entries()),
            "unusable": listing.unusable(),
            "locations": getattr(program, "tests", []),
        }
        # The suite is to let go of each test once it has run.
        del listing
        driver.start({"most_failures": 1 if program.failfast else None}, collection, None)
        driver.take_over()
        run_tests()

    program.runTests = run_ordered_tests
