//! From XML to rules and links.

use testrig_plan::{Invalid, PlainPath, Segment};

use super::write::unpictured;
use super::xml::{Element, Fault};
use crate::json;
use crate::placeholders::{self, HOST, ORIGIN, PlaceholderNumbers};
use crate::rules::template::{Template, squeezed};
use crate::rules::{Bounds, Constraint, Link, Part, Pattern, Role, Rule, Source};

fn part(element: &mut Element) -> Result<Part, Invalid> {
    match (element.take("json"), element.take("header")) {
        (None, None) => Ok(Part::Body),
        (Some(path), None) => path.parse::<PlainPath>().map(Part::Json),
        (None, Some(name)) => Ok(Part::Header(name.trim().to_owned())),
        _ => Err(Invalid::new(
            "this has both `json` and `header`",
            "keep one of them",
        )),
    }
}

/// The constraint of a rule with `line`.
fn for_lines(line: &str, element: &mut Element) -> Result<Constraint, Invalid> {
    let word = element.take("is").unwrap_or_default();
    let role = word.trim().parse::<Role>().ok().ok_or(Invalid::new(
        "a rule for a line says what that is",
        "add is=\"varying\", \"extra\", \"optional\", \"movable\" or \"anchor\"",
    ))?;
    let mut template = Template::new(line)?;
    let like = element.take("like");
    template.like = like.map(|like| Pattern::whole(&like)).transpose()?;
    if role == Role::Extra {
        template.between =
            ["after", "before"].map(|name| Some(squeezed(&unpictured(element.take(name)?))));
    }
    if role == Role::Anchor {
        let count = |text: String| text.trim().parse::<usize>();
        let counts = ["above", "below"].map(|name| element.take(name).map_or(Ok(0), count));
        template.neighbours = match counts {
            [Ok(above), Ok(below)] if above > 0 || below > 0 => [above, below],
            _ => {
                return Err(Invalid::new(
                    "an anchor says how many lines it keeps",
                    "write it like above=\"1\" or below=\"2\"",
                ));
            }
        };
    }
    Ok(Constraint::Line(role, template))
}

fn demand(element: &mut Element, bounds: Bounds) -> Result<Constraint, Invalid> {
    let page = element.take("page").map(|text| text.trim().parse());
    let page = page
        .transpose()
        .map_err(|_| Invalid::new("`page` is not a whole number", "write it like page=\"20\""))?;
    let line = element.take("line").map(unpictured);
    let line = line.map(|line| for_lines(&line, element)).transpose()?;
    for ([one, other], role) in [
        (["after", "before"], "extra"),
        (["above", "below"], "anchor"),
    ] {
        if element.take(one).or(element.take(other)).is_some() {
            return Err(Invalid::new(
                format!("`{one}` and `{other}` mean nothing here"),
                format!("use them with is=\"{role}\""),
            ));
        }
    }
    let named = [
        "is", "like", "or", "counts", "starts", "link", "keys", "since",
    ]
    .map(|name| Some((name, element.take(name)?)));
    let named = Vec::from_iter(named.into_iter().flatten());
    let demand = match (&named[..], line) {
        ([], Some(demand)) => demand,
        (_, Some(_)) => {
            return Err(Invalid::new(
                "a rule for a line asks for nothing else",
                "write two rules",
            ));
        }
        ([("link", name)], _) => Constraint::Linked(name.trim().to_owned()),
        ([("keys", pattern)], _) => Constraint::Keys(Pattern::whole(pattern)?),
        ([("since", day)], _) => Constraint::Since(day.trim().parse().map_err(|_| {
            Invalid::new(
                "`since` is not a date",
                "write it like since=\"2026-01-31\"",
            )
        })?),
        ([("is", word)], _) => Constraint::named(word)?,
        ([("like", pattern)], _) => Constraint::like(pattern)?,
        ([("or", word)], _) if word.trim().eq_ignore_ascii_case("absent") => Constraint::Absent,
        ([("or", model)], _) => {
            let filled = PlaceholderNumbers::default().put_in_text(model);
            json::root(&filled).ok_or(Invalid::new(
                "`or` is neither JSON nor `absent`",
                "write it like or=\"null\" or or='\"paid\"'",
            ))?;
            Constraint::Or(model.trim().to_owned())
        }
        ([("counts", list)], _) => Constraint::Counts(single(list.parse()?)?, page),
        ([("starts", digits)], _) => Constraint::Starts(hex::decode(digits).map_err(|_| {
            let advice = "write it like starts=\"89504e47\"";
            Invalid::new("`starts` is not hexadecimal", advice)
        })?),
        ([], _) if bounds != Bounds::default() => Constraint::Size,
        _ => {
            let problem = "a rule has either `is` or `like`, or else one of `or`, `counts`, `starts`, `link`, `keys`, `since`, `least` and `most`";
            let advice = "write it like <rule json=\"$.made\" is=\"time\"/>";
            return Err(Invalid::new(problem, advice));
        }
    };
    let is_measured = matches!(
        demand,
        Constraint::Shape(_)
            | Constraint::Like(_)
            | Constraint::Starts(_)
            | Constraint::Size
            | Constraint::Linked(_)
    );
    if bounds != Bounds::default() && !is_measured
        || page.is_some() && !matches!(demand, Constraint::Counts(..))
    {
        return Err(Invalid::new(
            "`least`, `most` and `page` mean nothing here",
            "give the bounds a rule of their own",
        ));
    }
    Ok(demand)
}

fn single(path: PlainPath) -> Result<PlainPath, Invalid> {
    match path.is_single() {
        true => Ok(path),
        false => Err(Invalid::new(
            format!("`{path}` can lead to several values"),
            "name one",
        )),
    }
}

pub(super) fn rule(element: &mut Element) -> Result<Rule, Fault> {
    #[rustfmt::skip]
    element.allow(&["type", "json", "header", "text", "line", "is", "like", "or", "least", "most", "counts", "page", "starts", "after", "before",
        "above", "below", "link", "keys", "since"], &[])?;
    let number = |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite());
    let bounds = Bounds {
        least: element.parse("least", "a number", number)?,
        most: element.parse("most", "a number", number)?,
    };
    let rule = demand(element, bounds).and_then(|demand| {
        let text = element.take("text").map(unpictured);
        Rule::new(element.take("type"), part(element)?, text, demand)
    });
    rule.map(|rule| Rule { bounds, ..rule })
        .map_err(|why| element.fault(why))
}

pub(super) fn link(element: &mut Element) -> Result<Link, Fault> {
    let attributes = [
        "name", "json", "header", "cookie", "regex", "decode", "pick",
    ];
    element.allow(&attributes, &[])?;
    let name = element.need("name", "token")?;
    let coding = element.parse("decode", "url or html", |text| text.parse().ok())?;
    let pick = element.parse("pick", "first, last or largest", |text| text.parse().ok())?;
    let pattern = element.take("regex");
    let pattern = pattern.map(|pattern| Pattern::new(&pattern, ["", ""]));
    let is_word = placeholders::names(format!("{{{{{name}}}}}").as_bytes()).eq([name.as_str()]);
    let example = "write it like <link name=\"token\" json=\"$.token\"/>";
    let source = pattern.transpose().and_then(|pattern| {
        match (element.take("cookie"), part(element)?, pattern) {
            _ if !is_word || [ORIGIN, HOST].contains(&&*name) => Err(Invalid::new(
                format!("a link cannot be named `{name}`"),
                "choose another word, of letters, digits and _",
            )),
            (Some(cookie), Part::Body, None) => Ok(Source::Cookie(cookie)),
            (Some(_), ..) | (_, Part::Body, None) => Err(Invalid::new(
                "a link has one of `json`, `header`, `cookie` and `regex`",
                example,
            )),
            (_, Part::Json(path), _)
                if !path.is_single() && (pick.is_none() || path.0.contains(&Segment::Below)) =>
            {
                Err(Invalid::new(
                    format!("`{path}` can lead to several values"),
                    "name one, or use `*` with `pick`",
                ))
            }
            (_, part, pattern) => Ok(Source::Part(part, pattern, coding)),
        }
    });
    Ok(Link {
        name,
        pick,
        source: source.map_err(|why| element.fault(why))?,
    })
}
