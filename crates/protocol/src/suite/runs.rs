//! Turns on the wire. Neighbours are written as one run, so that a unit of any size fits an order.

use serde::{Deserialize, Deserializer, Serializer};

use super::{TestNumber, TestOrder};

fn later(order: &TestOrder, steps: u32) -> TestOrder {
    TestOrder {
        test: TestNumber(order.test.0 + steps),
        index: order.index + steps,
        ..order.clone()
    }
}

pub fn serialize<S: Serializer>(orders: &[TestOrder], to: S) -> Result<S::Ok, S::Error> {
    let runs = orders.chunk_by(|a, b| later(a, 1) == *b);
    to.collect_seq(runs.map(|run| (&run[0], run.len())))
}

pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<TestOrder>, D::Error> {
    let runs = Vec::<(TestOrder, u32)>::deserialize(from)?;
    let orders = runs
        .iter()
        .flat_map(|(first, count)| (0..*count).map(|steps| later(first, steps)));
    Ok(orders.collect())
}

#[cfg(test)]
mod tests {
    use super::super::TestSequence;
    use super::*;

    #[test]
    fn a_long_sequence_is_short_on_the_wire_and_comes_back_the_same() {
        let order = |number: u32| TestOrder {
            test: TestNumber(number),
            index: number + u32::from(number > 50),
            since: 1,
            retry: number == 7,
            with_unit: false,
            trial: None,
            fresh: false,
        };
        let sequence = TestSequence {
            number: 1,
            orders: (0..100_000).map(order).collect(),
        };
        let json = serde_json::to_string(&sequence).unwrap();
        assert!(json.len() < 300, "{json}");
        assert_eq!(
            serde_json::from_str::<TestSequence>(&json).unwrap(),
            sequence
        );
    }
}
