//! googletest and ctest.

use super::native::Framework;
use super::suite::{Source, Suite};

#[rustfmt::skip]
pub const SUITES: &[Suite] = &[
    Suite::new(GOOGLETEST_SOURCES, ["googletest", ""], GOOGLETEST, "./tests").prepare(&[GOOGLETEST_BINARY]),
    Suite::new(GOOGLETEST_SOURCES, ["googletest-cmake", ""], CTEST, "ctest --test-dir build -j2 -R ^gtest_(skip|prod|main|sole|no_test)")
        .prepare(&[IGNORE_BUILD, GOOGLETEST_PROJECT]).setup(GOOGLETEST_PROJECT),
    LIBJPEG,
];

#[rustfmt::skip]
pub const LIBJPEG: Suite =
    Suite::new(Source::DebianDsc, ["libjpeg-turbo", "2.1.5"], CTEST, "ctest --test-dir build -j2 -E yuv")
        .prepare(&[IGNORE_BUILD, LIBJPEG_PROJECT]).setup(LIBJPEG_PROJECT);

const GOOGLETEST_SOURCES: Source = Source::Debian("googletest", "usr/src/googletest");
const GOOGLETEST_BINARY: &str = "g++ -Igoogletest googletest/test/googletest-filepath-test.cc googletest/test/googletest-death-test-test.cc -lgtest_main -lgtest -pthread -o tests";
/// One of the tests that the command matches is not built, so ctest fails it.
const GOOGLETEST_PROJECT: &str = "cmake -B build -DBUILD_GMOCK=OFF -Dgtest_build_tests=ON && cmake --build build --target gtest_skip_test gtest_skip_in_environment_setup_test gtest_prod_test gtest_main_unittest gtest_no_test_unittest";
const LIBJPEG_PROJECT: &str =
    "cmake -B build -DENABLE_SHARED=0 -DWITH_SIMD=0 && cmake --build build";
const IGNORE_BUILD: &str = "echo /build >>.gitignore";

const GOOGLETEST: Framework = Framework::new(|native| native.lines(&[], of_googletest));
const CTEST: Framework = Framework::new(|native| native.lines(&[], of_ctest));

/// The lines of the summary have no time.
fn of_googletest(line: &str) -> Option<(String, String)> {
    let (mark, rest) = line.split_once(" ] ")?;
    let outcome = match mark.trim_start_matches(['[', ' ']).trim() {
        "DISABLED" => "skipped",
        _ if !rest.ends_with(" ms)") => return None,
        "OK" => "passed",
        "FAILED" => "failed",
        "SKIPPED" => "skipped",
        _ => return None,
    };
    let name = rest.split([' ', ',']).next()?;
    Some((name.to_owned(), outcome.to_owned()))
}

fn of_ctest(line: &str) -> Option<(String, String)> {
    let (_, rest) = line.split_once(" Test ")?.1.split_once(": ")?;
    let (name, status) = rest.split_once(' ')?;
    let outcome = match status {
        _ if status.contains("Passed") => "passed",
        _ if status.contains("Skipped") || status.contains("Disabled") => "skipped",
        _ => "failed",
    };
    Some((name.to_owned(), outcome.to_owned()))
}
