//! The shape of the JSON that commands print, and the page that describes it.

use std::path::Path;

use super::declarations::{self, Declaration, Member, split_name};

/// The types that commands print, with the title and the caption of each.
const PRINTED: [(&str, &str, &str); 5] = [
    (
        "Results",
        "result.json",
        "`--out` writes this, and `runs show --json` prints it. `runs compare --json` prints a `comparison`.",
    ),
    ("RunSummary", "runs", "`runs list --json` prints a list."),
    ("AgentView", "agent", "`agents list --json` prints a list."),
    (
        "TestHistory",
        "test_history",
        "`runs flaky --json` and `runs slowest --json` print a list.",
    ),
    ("AuditEntry", "actions", "`actions --json` prints a list."),
];
/// If two crates have a type of one name, the earlier one is meant.
const CRATES: [&str; 5] = ["protocol", "report", "compare", "plan", "metrics"];
/// Fields that only testrig reads.
const INTERNAL: [&str; 2] = ["belongings", "setup_data"];

pub enum Shape<'a> {
    Plain(&'static str),
    OneOf(Vec<String>),
    OrNull(Box<Self>),
    List(Box<Self>),
    Map(Box<Self>),
    Object(&'a Declaration),
}

pub struct Field<'a> {
    pub name: String,
    pub shape: Shape<'a>,
    may_be_absent: bool,
    doc: &'a str,
}

pub struct Types(Vec<Declaration>);

/// The objects that have a section, each under the path by which it was first reached.
type Sections<'a> = Vec<(&'a Declaration, String)>;

impl Types {
    pub fn read(root: &Path) -> Self {
        let folders = CRATES.map(|name| root.join("crates").join(name).join("src"));
        let all = folders.iter().flat_map(|one| declarations::in_folder(one));
        Self(all.collect())
    }

    /// The shape of a Rust type, as `file` names it.
    pub fn shape(&self, text: &str, file: &Path) -> Shape<'_> {
        let of = |text: &str| Box::new(self.shape(text.trim(), file));
        let (name, rest) = split_name(text);
        let within = rest.get(1..rest.len().saturating_sub(1)).unwrap_or("");
        match name.as_str() {
            // An array or a tuple is described by its first element.
            "" => Shape::List(of(within.split([';', ',']).next().unwrap())),
            "Option" => Shape::OrNull(of(within)),
            "Vec" | "VecDeque" | "BTreeSet" => Shape::List(of(within)),
            "BTreeMap" | "IndexMap" => Shape::Map(of(within.split_once(',').unwrap().1)),
            "Box" | "Arc" => *of(within),
            "bool" => Shape::Plain("boolean"),
            "u8" | "u16" | "u32" | "u64" | "usize" | "f32" | "f64" => Shape::Plain("number"),
            "String" | "str" | "PathBuf" | "Ipv4Addr" | "IpRange" | "AgentName" | "RunId" => {
                Shape::Plain("string")
            }
            "Time" => Shape::Plain("time"),
            _ => self.declared(&name, file),
        }
    }

    fn declared(&self, name: &str, file: &Path) -> Shape<'_> {
        let named = self.0.iter().filter(|one| one.name == name);
        let found = named.min_by_key(|one| one.file != file);
        let found = found.unwrap_or_else(|| panic!("`shape` does not know how {name} is written"));
        match &found.inner {
            Some(inner) => self.shape(inner, &found.file),
            None if found.attributes.contains("untagged") => Shape::Plain("any"),
            None if found.is_enum => Shape::OneOf(found.members.iter().map(variant).collect()),
            None => Shape::Object(found),
        }
    }

    pub fn fields<'a>(&'a self, object: &'a Declaration) -> Vec<Field<'a>> {
        let mut fields = Vec::new();
        for member in &object.members {
            let renamed = member.attributes.split("rename = \"").nth(1);
            let name = renamed.map_or(member.name.clone(), |rest| split_name(rest).0);
            if member.attributes.contains("(skip)") || INTERNAL.contains(&name.as_str()) {
                continue;
            }
            let may_be_absent = member.attributes.contains("skip_serializing_if");
            let shape = match self.shape(&member.rest, &object.file) {
                Shape::Object(inner) if member.attributes.contains("flatten") => {
                    fields.extend(self.fields(inner));
                    continue;
                }
                Shape::OrNull(inner) if may_be_absent => *inner,
                shape => shape,
            };
            fields.push(Field {
                name,
                shape,
                may_be_absent,
                doc: &member.doc,
            });
        }
        fields
    }

    pub fn page(&self) -> String {
        let mut page = "# JSON fields\n\nThis page is generated from the types. A field with `?` may be absent. A time is a string in RFC 3339.\n".to_owned();
        let mut sections = Sections::new();
        for (name, title, caption) in PRINTED {
            let Shape::Object(object) = self.declared(name, Path::new("")) else {
                panic!("{name} is no struct")
            };
            sections.push((object, title.to_owned()));
            page += &format!("\n## {title}\n\n{caption}\n");
            let prefix = match title {
                "result.json" => String::new(),
                _ => format!("{title}."),
            };
            page += &self.describe(object, &prefix, &mut sections);
        }
        page
    }

    /// Returns an object's table, and the sections of the objects that first appear in it.
    fn describe<'a>(
        &'a self,
        object: &'a Declaration,
        prefix: &str,
        sections: &mut Sections<'a>,
    ) -> String {
        let mut text = "\n| field | type | meaning |\n|---|---|---|\n".to_owned();
        let known = sections.len();
        for field in self.fields(object) {
            let kind = in_words(&field.shape, &format!("{prefix}{}", field.name), sections);
            let mark = if field.may_be_absent { "?" } else { "" };
            let doc = for_users(field.doc);
            text += &format!("| `{}`{mark} | {kind} | {doc} |\n", field.name);
        }
        for (inner, path) in Vec::from(&sections[known..]) {
            text += &format!("\n### {path}\n");
            if !inner.doc.is_empty() {
                text += &format!("\n{}\n", for_users(&inner.doc));
            }
            text += &self.describe(inner, &format!("{path}."), sections);
        }
        text
    }
}

fn in_words<'a>(shape: &Shape<'a>, path: &str, sections: &mut Sections<'a>) -> String {
    match shape {
        Shape::Plain(word) => (*word).to_owned(),
        Shape::OneOf(words) => format!("`{}`", words.join("`, `")),
        Shape::OrNull(inner) => format!("{} or null", in_words(inner, path, sections)),
        Shape::List(inner) => format!("list of {}", in_words(inner, path, sections)),
        Shape::Map(inner) => format!("map to {}", in_words(inner, path, sections)),
        Shape::Object(object) => {
            let known = sections.iter().find(|one| std::ptr::eq(one.0, *object));
            let title = known.map(|one| one.1.clone()).unwrap_or_else(|| {
                sections.push((object, path.to_owned()));
                path.to_owned()
            });
            format!("[object](#{})", title.replace('.', ""))
        }
    }
}

fn variant(member: &Member) -> String {
    let mut word = String::new();
    for letter in member.name.chars() {
        word.extend((letter.is_uppercase() && !word.is_empty()).then_some('_'));
        word.extend(letter.to_lowercase());
    }
    match member.rest.as_str() {
        "" => word,
        _ => format!("{{\"{word}\": …}}"),
    }
}

fn for_users(doc: &str) -> String {
    doc.replace("`None`", "`null`").replace('|', "\\|")
}
