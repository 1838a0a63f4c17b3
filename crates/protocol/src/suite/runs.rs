//! Turns on the wire. Neighbours are written as one run, so that a unit of any size fits an order.

use serde::{Deserialize, Deserializer, Serializer};

use super::{TestNumber, Turn};

fn later(turn: &Turn, steps: u32) -> Turn {
    Turn {
        test: TestNumber(turn.test.0 + steps),
        index: turn.index + steps,
        ..turn.clone()
    }
}

pub fn serialize<S: Serializer>(turns: &[Turn], to: S) -> Result<S::Ok, S::Error> {
    let runs = turns.chunk_by(|a, b| later(a, 1) == *b);
    to.collect_seq(runs.map(|run| (&run[0], run.len())))
}

pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Turn>, D::Error> {
    let runs = Vec::<(Turn, u32)>::deserialize(from)?;
    let turns = runs
        .iter()
        .flat_map(|(first, count)| (0..*count).map(|steps| later(first, steps)));
    Ok(turns.collect())
}

#[cfg(test)]
mod tests {
    use super::super::Strand;
    use super::*;

    #[test]
    fn a_long_strand_is_short_on_the_wire_and_comes_back_the_same() {
        let turn = |number: u32| Turn {
            test: TestNumber(number),
            index: number + u32::from(number > 50),
            since: 1,
            retry: number == 7,
            with_unit: false,
            trial: None,
            fresh: false,
        };
        let strand = Strand {
            number: 1,
            turns: (0..100_000).map(turn).collect(),
        };
        let json = serde_json::to_string(&strand).unwrap();
        assert!(json.len() < 300, "{json}");
        assert_eq!(serde_json::from_str::<Strand>(&json).unwrap(), strand);
    }
}
