//! What a replay does not catch because of a rule, in words.

use testrig_plan::Segment;

use crate::rules::{Constraint, Part, Role, Rule};
use crate::shapes::Family;

impl Rule {
    pub(crate) fn blind_spot(&self) -> String {
        let last = match &self.part {
            Part::Json(path) => path.0.last(),
            _ => None,
        };
        let least = self.bounds.least;
        let least = least.map_or(String::new(), |least| format!(" of {least} or more"));
        let missed = match &self.demand {
            Constraint::Shape(shape) => match shape.family() {
                Family::Time => "a wrong time in the same format".to_owned(),
                Family::Uuid => "a wrong UUID".to_owned(),
                Family::Boolean => "true in place of false, or false in place of true".to_owned(),
                Family::Number if shape.name() == "whole" => format!("a wrong whole number{least}"),
                Family::Number => format!("a wrong number{least}"),
                Family::Token | Family::Text if least.is_empty() => {
                    format!("a wrong value that is {shape}")
                }
                Family::Token | Family::Text => {
                    format!("a wrong value that is {shape}, with a length{least}")
                }
            },
            Constraint::Like(_) => "a wrong value that has this pattern".to_owned(),
            Constraint::Unordered => "a change of order".to_owned(),
            Constraint::List => "a changed, lost or added item".to_owned(),
            Constraint::Any => "any change of this part, or its loss".to_owned(),
            Constraint::Line(Role::Movable, _) => "a change of order among such lines".to_owned(),
            Constraint::Same
            | Constraint::Appended
            | Constraint::Prepended
            | Constraint::Fixed
            | Constraint::Linked(_)
            | Constraint::Line(Role::Anchor, _) => {
                return "hides nothing: it only narrows other rules".to_owned();
            }
            Constraint::Keys(_) => {
                "a wrong key of this pattern, whose value is like the others".to_owned()
            }
            Constraint::Since(_) => {
                "a date near that day which is wrong by just the days that have passed since"
                    .to_owned()
            }
            Constraint::Or(_) if matches!(last, Some(Segment::Further(_))) => {
                "too many or too few items like this one, beyond those that were recorded"
                    .to_owned()
            }
            Constraint::Or(_) => "this value where another is due".to_owned(),
            Constraint::Window => {
                "a new item that pushes the oldest out when none is due".to_owned()
            }
            Constraint::Absent if last == Some(&Segment::Any) => {
                "the loss of any recorded item".to_owned()
            }
            Constraint::Absent => "its loss".to_owned(),
            Constraint::Size => match self.bounds.most {
                Some(_) => "one item in the place of another that may come and go".to_owned(),
                None => format!("a wrong size{}", least.replace(" of ", " that is ")),
            },
            Constraint::Counts(_, Some(page)) => {
                format!("a count that is too high, when the list has {page} items or more")
            }
            Constraint::Counts(_, None) => "a count that is wrong along with its list".to_owned(),
            Constraint::Starts(_) => {
                "a wrong file that starts alike, and has such a size".to_owned()
            }
            Constraint::Line(Role::Varying, _) => {
                "wrong values in the gaps of such a line".to_owned()
            }
            Constraint::Line(Role::Extra, _) => {
                "too many or too few such lines, beyond those that were recorded".to_owned()
            }
            Constraint::Line(Role::Optional, _) => "the loss of this line".to_owned(),
        };
        format!("cannot catch {missed}")
    }
}
