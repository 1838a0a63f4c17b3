//! The recipes, as they are shipped.

use crate::harness::{Lab, assert_has};

impl Lab {
    fn with_recipe(name: &str) -> Self {
        let lab = Self::without_hub();
        lab.shell(&format!(
            "cp '{}'/recipes/{name}/* .",
            env!("CARGO_MANIFEST_DIR")
        ))
        .finish()
        .exits(0);
        lab
    }
}

#[test]
#[ignore = "needs googletest"]
fn googletest() {
    let lab = Lab::with_recipe("googletest");
    lab.write(
        "build/tests.cc",
        "#include <gtest/gtest.h>
        TEST(Cart, A) {}
        TEST(Cart, AB) { EXPECT_EQ(1, 2); }
        TEST(Cart, DISABLED_Off) {}
        TEST(Cart, Skips) { GTEST_SKIP(); }
        TEST(Cart, Exits) { exit(0); }
        struct Sizes : testing::TestWithParam<int> {};
        TEST_P(Sizes, Fit) {}
        INSTANTIATE_TEST_SUITE_P(Small, Sizes, testing::Values(1));",
    );
    lab.shell("g++ build/tests.cc -lgtest_main -lgtest -pthread -o build/tests")
        .finish()
        .exits(0);
    lab.run("run testrig.toml --workers 2 --out out")
        .exits(1)
        .says("Expected equality");
    lab.assert_outcomes("passed Cart.A\nfailed Cart.AB\nskipped Cart.DISABLED_Off\nskipped Cart.Skips\ncrashed Cart.Exits\npassed Small/Sizes.Fit/0");
}

#[test]
#[ignore = "needs jest"]
fn jest() {
    let lab = Lab::with_recipe("jest");
    lab.write("package.json", "{}");
    lab.write("broken.test.js", "require('no-such-module')");
    lab.write(
        "cart.test.js",
        "describe('cart', () => { test('adds #1', () => console.log('ok 9')); test('totals', () => expect(1).toBe(2)); test.skip('ships', () => {}) })",
    );
    lab.shell("mkdir -p node_modules/.bin && ln -s $(command -v jest) node_modules/.bin")
        .finish()
        .exits(0);
    lab.run("run testrig.toml --workers 2 --out out")
        .exits(1)
        .says("Cannot find module");
    lab.assert_outcomes("failed broken.test.js\npassed cart.test.js::cart adds #1\nfailed cart.test.js::cart totals\nskipped cart.test.js::cart ships");
    assert_has(&lab.test("cart.test.js::cart totals")["output"], "Expected");
}

#[test]
#[ignore = "needs pip, and an index to install pytest from"]
fn a_virtualenv_is_built_once_and_reused() {
    let lab = Lab::with_recipe("virtualenv");
    lab.write("requirements.txt", "pytest\n");
    lab.write(
        "test_venv.py",
        "import os, sys\ndef test_venv():\n    assert sys.prefix.startswith(os.environ['TESTRIG_CACHE'])\n    \
         print(os.stat(sys.prefix + '/complete').st_mtime_ns, file=open(os.environ['TestLogsDir'] + '/built', 'w'))\n",
    );
    let [first, second] = [(); 2].map(|()| {
        lab.run("run testrig.toml --out out").exits(0);
        lab.read("out/artifacts/local-1/built")
    });
    assert!(first == second && first.len() > 10);
}
