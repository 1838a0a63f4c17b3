//! Tests of whole scripts. The ones here compare with what k6 itself has printed.

mod exceptions;
mod life_cycle;
mod limits;
mod modules;
mod series;

use crate::testing::assert_prints_as_k6;

#[test]
fn the_module_k6_and_the_globals_are_those_of_k6() {
    assert_prints_as_k6("core");
}

#[test]
fn the_console_shows_values_as_k6_does() {
    assert_prints_as_k6("console");
}

#[test]
fn custom_metrics_take_and_refuse_what_they_do_in_k6() {
    assert_prints_as_k6("metrics");
}

#[test]
fn a_shared_array_behaves_as_in_k6() {
    assert_prints_as_k6("data");
}

#[test]
fn the_execution_module_tells_what_it_does_in_k6() {
    assert_prints_as_k6("execution");
}

#[test]
fn timers_and_promises_run_in_the_order_of_k6() {
    assert_prints_as_k6("timers");
}

#[test]
fn modules_of_all_kinds_mix_as_in_k6() {
    assert_prints_as_k6("modules");
}
