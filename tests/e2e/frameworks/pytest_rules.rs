//! Quarantine, timeouts and repeats under a framework that has an exit code of its own.

use crate::harness::Lab;

const TESTS: &str = "import time
seen = []
def test_broken(): assert False
def test_hangs(): time.sleep(600)
def test_once():
    seen.append(1)
    assert seen == [1]
def unused():
    pass
";
const GATE: &str = "def pytest_sessionfinish(session):
    if not hasattr(session.config, 'workerinput'): session.exitstatus = 1
";

#[test]
#[ignore = "needs pytest"]
fn a_quarantine_excuses_a_test_but_not_a_gate() {
    let lab = Lab::without_hub();
    let rule = "--set 'tests.rules=[{match=\"*hangs\",timeout=\"200ms\"}]'";
    let line = format!("{rule} --quarantine *broken --quarantine *hangs");
    for slots in ["--slots 1", "--workers 2 --slots 1"] {
        let files = [("test_a.py", TESTS)];
        lab.try_suite(&files, &format!("{slots} {line} -- pytest -x"), 0)
            .says("1 passed, 2 quarantined");
    }
    let line = "--slots 2 --quarantine *broken* --exclude *hangs -- pytest";
    let unusable = [("test_broken.py", "import missing")];
    lab.try_suite(&unusable, line, 0);
    lab.try_suite(&[], &format!("{line} --cov=. --cov-fail-under=99"), 1)
        .says("at the end of its session");
    lab.try_suite(&[("conftest.py", GATE)], line, 1)
        .says("at the end of its session");
}

#[test]
#[ignore = "needs pytest"]
fn a_repeated_test_never_meets_its_own_earlier_run() {
    let (lab, line) = (Lab::without_hub(), "--slots 1 --filter *once --repeat 3");
    lab.try_suite(&[("test_a.py", TESTS)], &format!("{line} -- pytest"), 0)
        .says("3 passed");
}

#[test]
#[ignore = "needs pytest"]
fn neither_a_quarantine_nor_a_filter_hides_what_other_tests_share() {
    let tests = "import unittest
class A(unittest.TestCase):
    @classmethod
    def tearDownClass(cls): raise RuntimeError('it leaks')
    def test_z(self): pass
class B(unittest.TestCase):
    def test_login(self): pass
";
    let lab = Lab::without_hub();
    lab.write("test_a.py", tests);
    lab.write("test_broken.py", "import nothing_at_all");
    for command in ["pytest", "python3 -m unittest"] {
        let run =
            |flags, code| lab.try_suite(&[], &format!("--slots 1 {flags} -- {command}"), code);
        run("--exclude *broken* --quarantine *test_z", 1).says("it leaks");
        run("--filter *login*", 1).says("nothing_at_all");
        run("--filter test_a*login", 0);
    }
}
