//! mocha, and the gates of c8 and nyc.

use super::jest::{SHOP, TWO_AGENTS};
use crate::harness::{Lab, assert_has};

fn project(files: &[(&str, &str)]) -> Lab {
    let lab = Lab::without_hub();
    files.iter().for_each(|(name, text)| lab.write(name, text));
    lab.link_packages("mocha");
    lab
}

#[test]
#[ignore = "needs mocha"]
fn every_kind_of_outcome_is_right() {
    let lab = project(&[]);
    lab.unpack(include_str!("projects/mocha.txt"));
    lab.try_suite(&[], "--slots 2 -- npm test", 1)
        .says("root `before` or `after` hook needs all tests in one process");
    lab.assert_outcomes(
        "failed test/broken.js
        passed test/cart.js::cart::adds
        passed test/cart.js::cart::adds #2
        failed test/cart.js::cart::totals
        skipped test/cart.js::cart::ships
        skipped test/cart.js::cart::prints
        flaky test/cart.js::cart::wobbles
        passed test/exits.js::stays
        crashed test/exits.js::leaves
        passed test/exits.js::follows
        failed test/hooks.js::database::reads
        failed test/hooks.js::database::inner::joins
        failed test/hooks.js::session::opens
        failed test/hooks.js::session::closes
        passed test/hooks.js::files::writes
        failed test/hooks.js::files::is found
        failed test/hooks.js::files::later::removes
        passed test/tax/rate.mjs::has every root hook",
    );
    let joins = lab.test("test/hooks.js::database::inner::joins");
    assert_has(&joins["message"], "no database");
}

#[test]
#[ignore = "needs mocha"]
fn only_reaches_across_files_and_errors_outside_tests_count() {
    let lab = project(&[
        ("test/a.js", "it.only('chosen', () => {})"),
        ("test/b.js", "it('other', () => { throw 1 })"),
    ]);
    lab.try_suite(&[], "--slots 2 -- mocha", 0);
    lab.assert_outcomes("passed test/a.js::chosen");
    for stray in [
        "setImmediate(() => setImmediate(() => { throw new Error('stray') })); it('a', () => {})",
        "it('a', () => void setTimeout(() => { throw new Error('stray') }, 2200))",
        "it('a', () => void require('child_process').exec('sleep 3', () => { throw new Error('stray') }))",
        "it('a', () => { const slow = require('http').createServer(() => {}).setTimeout(3000).listen(0, '127.0.0.1', () => fetch(`http://127.0.0.1:${slow.address().port}`).catch(() => setImmediate(() => { throw new Error('stray') }))) })",
    ] {
        lab.try_suite(&[("stray.js", stray)], "--slots 1 -- mocha stray.js", 1)
            .says("Error: stray");
    }
    let leaks = [(
        "stray.js",
        "describe('a', () => { after(() => { throw 1 }); it('z', () => {}) })",
    )];
    lab.try_suite(&leaks, "--slots 1 --quarantine *::z -- mocha stray.js", 1);
    let endless = [("stray.js", "it('a', () => void setTimeout(() => {}, 1e9))")];
    lab.try_suite(&endless, "--set timeouts.test=3s -- mocha stray.js", 1)
        .says("still had work to do");
}

#[test]
#[ignore = "needs mocha"]
fn a_server_that_listens_as_it_is_loaded_has_its_port_in_one_process() {
    let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = socket.local_addr().unwrap().port();
    // The port stays reserved on 127.0.0.1, so nobody else is given it.
    let app = format!("module.exports = require('net').createServer().listen({port}, '127.0.0.2')");
    let test = format!(
        "it('has its port', () => require('assert').equal(require('../app').address().port, {port}))"
    );
    let lab = project(&[("app.js", &app), ("test/a.js", &test), ("test/b.js", &test)]);
    lab.try_suite(&[], "--slots 2 -- mocha --exit --require ./app.js", 0)
        .says(&format!("listens on port {port}"));
    assert_eq!(lab.tally("outcome"), "2 passed");
}

#[test]
#[ignore = "needs mocha"]
fn the_gates_of_c8_and_nyc_see_the_coverage_of_two_agents() {
    let lab = Lab::with_hub("");
    let _workers = ["a", "b"].map(|name| lab.worker(name, "--slots 1"));
    lab.link_packages("mocha");
    lab.write("package.json", "{}");
    lab.write("shop.js", format!("{SHOP}module.exports = price;"));
    for n in 0..2 {
        let test = format!("it('price', () => void require('../shop')({n}))");
        lab.write(&format!("test/{n}.js"), test);
    }
    let flags = format!("{TWO_AGENTS} --set deploy.setup=link.sh --coverage");
    // nyc instruments the file within the test, which may take seconds.
    let mocha = "mocha --timeout 0 --parallel --jobs 2 -R xunit -O output=junit.xml";
    for (tool, share) in [("c8", "90%"), ("nyc", "83.33%")] {
        let line = format!("{flags} -- {tool} --check-coverage --lines 95 {mocha}");
        lab.try_suite(&[], &line, 1)
            .says(&format!("Coverage for lines ({share}) does not meet"));
        assert_eq!(lab.tally("agent"), "1 a, 1 b");
        assert_eq!(lab.tally("outcome"), "2 passed");
        assert!(lab.covered("out/lcov.info").contains("shop.js:8,0"));
        assert_has(lab.read("junit.xml"), r#"tests="2" failures="0""#);
    }
}

#[test]
#[ignore = "needs mocha"]
fn filters_keep_cases_from_running() {
    let lab = project(&[]);
    lab.assert_filters_keep_cases_from_running("", "mocha cart.test.js db.test.js");
}

#[test]
#[ignore = "needs mocha"]
fn no_process_waits_for_the_timer_of_a_file_that_it_has_not_run() {
    let polls = "let timer; (function poll() { timer = setTimeout(poll, 50); })();
        describe('a', () => { after(() => clearTimeout(timer)); it('polls', () => {}); });";
    let lab = project(&[("test/a.js", polls), ("test/b.js", "it('b', () => {})")]);
    lab.try_suite(&[], "--slots 1 --filter test/b.js -- mocha", 0);
}
