//! `go test`.

use crate::harness::{Lab, assert_has};

#[test]
#[ignore = "needs go"]
fn panics_exits_and_build_errors_are_failures_and_names_match_exactly() {
    let lab = Lab::with_hub("");
    let _worker = lab.worker("a", "");
    lab.unpack(include_str!("projects/go.txt"));
    lab.run("test --out out -- go test -v ./...").exits(1);
    lab.assert_outcomes(
        "failed shop/broken
        failed shop/early
        passed shop/cart::TestA
        failed shop/cart::TestAB
        skipped shop/cart::TestSkip
        crashed shop/cart::TestPanic
        crashed shop/cart::TestExit
        failed shop/cart::TestTable
        passed shop/cart::TestTable/one_(a)
        failed shop/cart::TestTable/two
        passed shop/cart::Example",
    );
    assert_has(&lab.test("shop/cart::TestAB")["message"], "wrong total");

    lab.run("test --workers 1 --out out -- go test -run Table/one ./cart")
        .exits(0);
    lab.assert_outcomes("passed shop/cart::TestTable\npassed shop/cart::TestTable/one_(a)");
    lab.run("test -- go test ./empty")
        .exits(3)
        .says("found no tests");
}
