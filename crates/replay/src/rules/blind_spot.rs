//! What a replay does not catch because of a rule, in words.

use testrig_plan::Segment;

use crate::rules::{Demand, Part, Role, Rule};
use crate::shapes::Family;

impl Rule {
    pub(crate) fn blind_spot(&self) -> String {
        let last = match &self.part {
            Part::Json(path) => path.0.last(),
            _ => None,
        };
        let least = self
            .bounds
            .least
            .map_or(String::new(), |least| format!(" of {least} or more"));
        let missed = match &self.demand {
            Demand::Shape(shape) => match shape.family() {
                Family::Time => "a wrong time in the same format".to_owned(),
                Family::Uuid => "a wrong UUID".to_owned(),
                Family::Boolean => "true in place of false, or false in place of true".to_owned(),
                Family::Number => format!(
                    "a wrong {}number{least}",
                    if shape.name() == "whole" {
                        "whole "
                    } else {
                        ""
                    }
                ),
                Family::Token | Family::Text if least.is_empty() => {
                    format!("a wrong value that is {shape}")
                }
                Family::Token | Family::Text => {
                    format!("a wrong value that is {shape}, with a length{least}")
                }
            },
            Demand::Like(_) => "a wrong value that has this pattern".to_owned(),
            Demand::Unordered => "a change of order".to_owned(),
            Demand::List => "a changed, lost or added item".to_owned(),
            Demand::Any => "any change of this part, or its loss".to_owned(),
            Demand::Line(Role::Movable, _) => "a change of order among such lines".to_owned(),
            Demand::Same
            | Demand::Appended
            | Demand::Prepended
            | Demand::Fixed
            | Demand::Linked(_)
            | Demand::Line(Role::Anchor, _) => {
                return "hides nothing: it only narrows other rules".to_owned();
            }
            Demand::Keys(_) => {
                "a wrong key of this pattern, whose value is like the others".to_owned()
            }
            Demand::Since(_) => {
                "a date near that day which is wrong by just the days that have passed since"
                    .to_owned()
            }
            Demand::Or(_) if matches!(last, Some(Segment::Further(_))) => {
                "too many or too few items like this one, beyond those that were recorded"
                    .to_owned()
            }
            Demand::Or(_) => "this value where another is due".to_owned(),
            Demand::Window => "a new item that pushes the oldest out when none is due".to_owned(),
            Demand::Absent if last == Some(&Segment::Any) => {
                "the loss of any recorded item".to_owned()
            }
            Demand::Absent => "its loss".to_owned(),
            Demand::Size => match self.bounds.most {
                Some(_) => "one item in the place of another that may come and go".to_owned(),
                None => format!("a wrong size{}", least.replace(" of ", " that is ")),
            },
            Demand::Counts(_, Some(page)) => {
                format!("a count that is too high, when the list has {page} items or more")
            }
            Demand::Counts(_, None) => "a count that is wrong along with its list".to_owned(),
            Demand::Starts(_) => "a wrong file that starts alike, and has such a size".to_owned(),
            Demand::Line(Role::Varying, _) => "wrong values in the gaps of such a line".to_owned(),
            Demand::Line(Role::Extra, _) => {
                "too many or too few such lines, beyond those that were recorded".to_owned()
            }
            Demand::Line(Role::Optional, _) => "the loss of this line".to_owned(),
        };
        format!("cannot catch {missed}")
    }
}
