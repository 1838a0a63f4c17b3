//! pytest's session as a whole: its hooks, its gates, its files, and what stays together.

use crate::harness::{Lab, Signal, assert_has, until};

const TWO: &str = "def test_one(): pass\ndef test_two(): pass\n";
/// Each test counts on those before it.
const STEPS: &str = "import os, pytest\ndone = []\n@pytest.mark.parametrize('n', range(30))\n\
    def test_step(n):\n    done.append(n)\n    assert done == list(range(n + 1))\n";
/// Quick tests may all be over before another slot takes any, so the first one holds its slot.
const WAITS_FOR_A_LATER_STEP: &str = "import os, time\ndef pytest_runtest_setup(item):\n    \
    if item.name != 'test_step[0]': open(BEGUN, 'w').close()\n    \
    while not os.path.exists(BEGUN): time.sleep(0.01)\n";
const SLOTS: [&str; 3] = ["--slots 1", "--slots 2", "--workers 2 --slots 1"];

#[test]
#[ignore = "needs pytest"]
fn a_file_stays_in_one_process_unless_splitting_is_asked_for() {
    let lab = Lab::without_hub();
    let files = [("test_a.py", STEPS)];
    lab.try_suite(&files, "--workers 2 --slots 1 -- pytest", 0);
    lab.try_suite(
        &files,
        "--workers 2 --slots 1 -- pytest -n 2 --dist loadfile",
        0,
    );
    for line in [
        "--split test -- pytest",
        "--schedule fixed -- pytest",
        "-- pytest -n 2",
    ] {
        let begun = lab.path("begun");
        let conftest = format!("BEGUN = {begun:?}\n{WAITS_FOR_A_LATER_STEP}");
        let line = format!("--workers 2 --slots 1 {line}");
        lab.try_suite(&[("conftest.py", &conftest)], &line, 1);
        std::fs::remove_file(begun).unwrap();
    }
    lab.try_suite(&files, "--split test -- pytest -n 2 --dist loadfile", 3)
        .says("leave one out");
    lab.run("test -- pytest --pdb")
        .fails_in_a_sentence(2, "needs a person at a terminal");
    lab.try_suite(
        &[("pytest.ini", "[pytest]\naddopts = --collect-only")],
        "-- pytest",
        3,
    )
    .says("runs no tests");
}

#[test]
#[ignore = "needs pytest"]
fn start_hooks_run_once_for_a_folder_and_finish_hooks_judge_the_whole() {
    let conftest = "def pytest_sessionstart(session):\n    if not hasattr(session.config, 'workerinput'): open('seed', 'a').write('x')\n\
        def pytest_sessionfinish(session):\n    passed = session.config.pluginmanager.getplugin('terminalreporter').stats.get('passed', [])\n    \
        if len(passed) < len(session.items): session.exitstatus = 1\n";
    let tests = "def test_one(): assert open('seed').read() == 'x'\n";
    for slots in SLOTS {
        let lab = Lab::without_hub();
        lab.try_suite(
            &[
                ("conftest.py", conftest),
                ("test_a.py", tests),
                ("test_b.py", tests),
            ],
            &format!("{slots} -- pytest"),
            0,
        );
        let skips = [
            ("seed", ""),
            ("test_b.py", "import pytest\ndef test_one(): pytest.skip()"),
        ];
        lab.try_suite(&skips, &format!("{slots} -- pytest"), 1)
            .says("at the end of its session");
        assert_eq!(lab.tally("outcome"), "1 passed, 1 skipped");
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_finish_hook_that_judges_what_its_own_process_saw_counts_too() {
    let conftest = "import pytest\nleaks = []\n@pytest.fixture\ndef leak(): leaks.append(1)\n\
        def pytest_sessionfinish(session):\n    if leaks: session.exitstatus = 1\n";
    let files = [
        ("conftest.py", conftest),
        ("test_a.py", TWO),
        ("test_b.py", "def test_leaks(leak): pass"),
    ];
    for slots in SLOTS {
        Lab::without_hub().try_suite(&files, &format!("{slots} --split unit -- pytest"), 1);
    }
    let at_exit = format!("import atexit, os\natexit.register(os._exit, 4)\n{TWO}");
    for slots in SLOTS {
        Lab::without_hub()
            .try_suite(&[("test_a.py", &at_exit)], &format!("{slots} -- pytest"), 1)
            .says("code 4");
    }
    let counts = [(
        "test_a.py",
        "def test_it(request): request.session.testsfailed += 1",
    )];
    Lab::without_hub().try_suite(&counts, "--slots 2 -- pytest", 1);
}

#[test]
#[ignore = "needs pytest"]
fn a_finish_hook_that_reads_what_all_tests_have_gathered_gets_one_process() {
    let gate = |state| {
        format!(
            "def pytest_sessionfinish(session):\n    if len({state}) != 4: session.exitstatus = 1\n"
        )
    };
    let fixture = |state| {
        format!(
            "import pytest\n@pytest.fixture(autouse=True)\ndef note(request): {state}.append(1)\n"
        )
    };
    for conftest in [
        fixture("seen") + "seen = []\n" + &gate("seen"),
        fixture("request.config.seen")
            + "def pytest_configure(config): config.seen = []\n"
            + &gate("session.config.seen"),
    ] {
        let files = [
            ("conftest.py", &*conftest),
            ("test_a.py", TWO),
            ("test_b.py", TWO),
        ];
        Lab::without_hub()
            .try_suite(&files, "--workers 2 -- pytest", 0)
            .says("which reads `seen`");
    }
    let conftest =
        "seen = []\ndef pytest_runtest_logstart(): seen.append(1)\n".to_owned() + &gate("seen");
    let files = [
        ("conftest.py", &*conftest),
        ("test_a.py", TWO),
        ("test_b.py", TWO),
    ];
    let printed = Lab::without_hub()
        .try_suite(&files, "--workers 2 -- pytest", 0)
        .both();
    assert!(!printed.contains("one slot"), "{printed}");
}

#[test]
#[ignore = "needs pytest"]
fn coverage_is_appended_to_the_submitters_on_a_lab() {
    let lab = Lab::with_hub("");
    let _worker = lab.worker("a", "--slots 2");
    lab.write(".gitignore", ".coverage");
    lab.write(
        "shop.py",
        "def a():\n    return 1\ndef b():\n    return 2\n",
    );
    for name in ["a", "b"] {
        lab.write(
            &format!("test_{name}.py"),
            format!("import shop\ndef test_it(): shop.{name}()"),
        );
    }
    lab.shell("pytest --cov=shop test_a.py").finish().exits(0);
    lab.try_suite(
        &[],
        "-- pytest --cov=shop --cov-append --cov-fail-under=100 test_b.py",
        0,
    );
    lab.shell("coverage report --fail-under=100")
        .finish()
        .exits(0);
    lab.try_suite(&[], "-- pytest --lf", 3)
        .says("use --only-failed");
}

#[test]
#[ignore = "needs pytest"]
fn a_hook_may_pass_a_run_that_found_nothing_but_not_one_that_crashed() {
    let lab = Lab::without_hub();
    let files = [(
        "conftest.py",
        "def pytest_sessionfinish(session): session.exitstatus = 0",
    )];
    lab.try_suite(&files, "--slots 2 -- pytest", 0)
        .says("pytest exits with 0 for no results");
    lab.try_suite(
        &[("test_a.py", "import os\ndef test_one(): os._exit(0)")],
        "--slots 2 -- pytest",
        1,
    );
}

#[test]
#[ignore = "needs pytest"]
fn each_way_to_stop_ends_the_run_and_the_reports_are_still_written() {
    for (body, flags, cause) in [
        ("assert False", "-x", "the command stops after 1 failure"),
        (
            "pytest.exit('live database')",
            "",
            "pytest.exit said: live database",
        ),
        (
            "request.session.shouldfail = 'enough'",
            "",
            "session.shouldfail said: enough",
        ),
    ] {
        for slots in &SLOTS[..2] {
            let lab = Lab::without_hub();
            let tests = format!(
                "import pytest\ndef test_first(request): {body}\ndef test_wipe(): open('wiped', 'w')"
            );
            lab.try_suite(
                &[("test_a.py", &tests)],
                &format!("{slots} -- pytest --junitxml r.xml {flags}"),
                1,
            )
            .says(cause);
            assert!(!lab.path("wiped").exists() && lab.path("r.xml").exists());
        }
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_pass_on_anyones_retry_is_flaky_and_fails_no_session() {
    let once = "import os, flaky\ndef warm():\n    if not os.path.exists('warm'): open('warm', 'w'); assert False\n";
    for (tests, line) in [
        ("def test_it(): warm()", "--retries 1 -- pytest"),
        (
            "def test_it(subtests):\n    with subtests.test(): warm()",
            "-- pytest -p no:flaky --reruns 1",
        ),
        (
            "@flaky.flaky\ndef test_it(): warm()",
            "-- pytest -p no:rerunfailures",
        ),
    ] {
        for slots in &SLOTS[..2] {
            let lab = Lab::without_hub();
            lab.try_suite(
                &[("test_a.py", &format!("{once}{tests}"))],
                &format!("{slots} {line}"),
                0,
            );
            lab.assert_outcomes("flaky test_a.py::test_it");
        }
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_conftest_may_start_python_again_or_another_pytest() {
    let conftest = "import os, subprocess, sys\ndef pytest_configure(config):\n    if 'READY' not in os.environ:\n        os.environ['READY'] = '1'\n        \
        subprocess.run([sys.executable, '-m', 'pytest', '-q'], check=True)\n        config.pluginmanager.getplugin('capturemanager').stop_global_capturing()\n        \
        os.execv(sys.executable, [sys.executable, '-m', 'pytest'])\n";
    Lab::without_hub()
        .try_suite(
            &[("conftest.py", conftest), ("test_a.py", TWO)],
            "--slots 2 -- pytest",
            0,
        )
        .says("2 passed");
}

#[test]
#[ignore = "needs pytest"]
fn a_labs_reports_have_every_test_and_no_secret_and_arrive_where_they_were_named() {
    let mut lab = Lab::with_hub("");
    let _workers = ["a", "b"].map(|name| lab.worker(name, "--slots 1"));
    lab.environment
        .push(("PASSWORD", "c81f0b7e5d2a4396".to_owned()));
    (0..6).for_each(|n| lab.write(&format!("shop/test_{n}.py"), TWO));
    lab.write("shop/test_z.py", "import os\ndef test_dies(): os._exit(1)\ndef test_tells(): open('litter', 'w'); assert not os.environ['KEY']");
    for named in ["reports/junit.xml", "../beside.xml"] {
        let plan = format!(
            "deploy.env.KEY = '{{{{ env.PASSWORD }}}}'\nagents.min = 2\n[tests]\ncommand = 'pytest --junitxml={named}'"
        );
        lab.write("shop/plan.toml", plan);
        lab.run("run shop/plan.toml --out out").exits(1);
        let report = lab.read(&format!("shop/{named}"));
        assert_has(&*report, r#"failures="2" skipped="0" tests="14""#);
        assert!(!report.contains("c81f0b7e5d2a4396") && !lab.path("shop/litter").exists());
    }
    assert!(lab.tally("agent").contains(','));
}

#[test]
#[ignore = "needs pytest"]
fn a_short_password_is_in_no_id_and_in_no_file_that_the_hub_keeps() {
    let mut lab = Lab::with_hub("");
    let _workers = ["a", "b"].map(|name| lab.worker(name, "--slots 1"));
    let given = [("PASSWORD", "plumjam"), ("SHARD", "1")];
    lab.environment
        .extend(given.map(|(name, value)| (name, value.to_owned())));
    let file = "import os, pytest\n@pytest.mark.parametrize('word', [os.environ['KEY'], 1])\ndef test_it(word): print(word)";
    (0..6).for_each(|n| lab.write(&format!("shop/test_{n}.py"), file));
    lab.write(
        "shop/plan.toml",
        "deploy.env = { KEY = '{{ env.PASSWORD }}', SHARD = '{{ env.SHARD }}' }\nagents.min = 2\n[tests]\ncommand = 'pytest --junitxml=r.xml'",
    );
    lab.run("run shop/plan.toml --out out").exits(0);
    assert!(lab.tally("agent").contains(','));
    let report = lab.read("shop/r.xml");
    for part in [r#"tests="12""#, "test_it[***]", "test_it[1]"] {
        assert_has(&*report, part);
    }
    assert_has(&*lab.read("out/junit.xml"), "test_it[***]");
    for folder in ["hub", "out", "shop"] {
        assert_eq!(lab.files_with(folder, "plumjam"), [""; 0]);
    }
}

#[test]
#[ignore = "needs pytest"]
fn no_evidence_stays_on_an_agent_however_its_run_ends() {
    let mut lab = Lab::with_hub("");
    let _workers = ["a", "b"].map(|name| lab.worker(name, "--slots 1"));
    lab.environment.push(("PASSWORD", "plumjam".to_owned()));
    lab.write(
        "shop/plan.toml",
        "deploy.env.KEY = '{{ env.PASSWORD }}'\nagents.min = 2\ntimeouts.drain = '1s'\n[tests]\ncommand = 'pytest -p no:cacheprovider'\ndiagnose = false",
    );
    let file = |body: &str| {
        format!(
            "import os, pytest, signal\n@pytest.mark.parametrize('word', [os.environ['KEY'], 1])\ndef test_it(word): {body}"
        )
    };
    let hang = "word == 1 and (print(file=open(os.environ['TESTRIG_HOME'] + '/there', 'a'), flush=True), signal.pause())";
    for (body, code) in [("assert word == 1", 1), (hang, 130)] {
        (0..4).for_each(|n| lab.write(&format!("shop/test_{n}.py"), file(body)));
        let run = lab.start("run shop/plan.toml");
        if body == hang {
            lab.await_lines("there", 2);
            assert_ne!(lab.files_with("", "plumjam"), [""; 0]);
            run.signal(Signal::INT);
        }
        run.finish().exits(code);
        until(|| lab.files_with("", "plumjam"), Vec::is_empty);
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_lost_agents_file_runs_again_from_its_start_so_that_a_gate_sees_it_all() {
    let lab = Lab::with_hub("--lease 2s");
    let first = lab.worker("a", "--slots 1");
    let hang = "    if n == 20 and os.environ['AgentName'] == 'a':\n        print(file=open(os.environ['TESTRIG_HOME'] + '/there', 'w'), flush=True)\n        __import__('signal').pause()\n";
    lab.write(
        "shop/test_a.py",
        format!("import shop\n{STEPS}    if n == 0: shop.early()\n{hang}"),
    );
    lab.write("shop/shop.py", "def early():\n    return 1\n");
    lab.write(
        "shop/plan.toml",
        "[tests]\ncommand = 'pytest --cov=shop --cov-fail-under=100 --junitxml=r.xml'",
    );
    let run = lab.start("run shop/plan.toml --out out");
    lab.await_lines("there", 1);
    first.signal(Signal::KILL);
    let _second = lab.worker("b", "--slots 1");
    run.finish()
        .exits(0)
        .says("Required test coverage of 100% reached");
    assert_eq!(lab.tally("agent"), "30 b");
    assert_has(&*lab.read("shop/r.xml"), r#"tests="30""#);
}

#[test]
#[ignore = "needs pytest"]
fn a_test_that_leaves_a_file_behind_is_found_and_the_users_folder_is_left_alone() {
    let lab = Lab::without_hub();
    lab.write("shop/test_a.py", "import os\ndef test_litters(): open('lock', 'a').write('x')\ndef test_victim(): assert not os.path.exists('lock')");
    lab.write("shop/plan.toml", "[tests]\ncommand = 'pytest'");
    lab.run("run shop/plan.toml --diagnose --out out").exits(1);
    assert_eq!(
        lab.test("test_a.py::test_victim")["polluters"][0],
        "test_a.py::test_litters"
    );
    assert_eq!(lab.read("shop/lock"), "x");
}
