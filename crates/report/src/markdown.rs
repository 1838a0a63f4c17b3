//! A page in GitHub's Markdown, for a pull request or a CI summary.

use crate::page::{Block, Excerpt, Page};
use crate::table::{Fact, Table, tone};

/// GitHub takes 65,536 characters in a comment.
const LONGEST: usize = 60_000;
const MOST_ROWS: usize = 30;
const MOST_EXCERPTS: usize = 10;
const MOST_LINES: usize = 40;
const WIDEST: usize = 300;

fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max();
    "`".repeat(least.max(longest.unwrap_or(0) + 1))
}

/// Escapes do not keep a mention or a link from being made. A code span does.
fn inline(text: &str) -> String {
    let ellipsis = String::from_iter((text.chars().count() > WIDEST).then_some('…'));
    let text = format!("{:.WIDEST$}{ellipsis}", text.trim());
    let is_plain = |letter: char| letter.is_alphanumeric() || " .,;:%/()+-='…✓✗".contains(letter);
    let has_link = text.contains("://") || text.to_lowercase().contains("www.");
    if text.chars().all(is_plain) && !has_link {
        return text;
    }
    let (fence, gap) = (fence(&text, 1), if text.contains('`') { " " } else { "" });
    format!("{fence}{gap}{text}{gap}{fence}")
}

fn row(cells: impl Iterator<Item = String>) -> String {
    format!("| {} |\n", Vec::from_iter(cells).join(" | "))
}

fn table(table: &Table) -> String {
    let cell = |text: &String| inline(&text.replace("\\|", "\\ |")).replace('|', "\\|");
    let (columns, shown) = (table.columns.iter(), table.rows.iter().take(MOST_ROWS));
    let titles = row(columns.clone().map(|column| cell(&column.title)));
    let rules = row(columns.map(|column| if column.is_number { "--:" } else { "---" }.to_owned()));
    let rows = String::from_iter(shown.map(|cells| row(cells.iter().map(cell))));
    titles + &rules + &rows + &more(table.rows.len(), MOST_ROWS)
}

fn more(all: usize, shown: usize) -> String {
    String::from_iter((all > shown).then(|| format!("\nand {} more\n", all - shown)))
}

fn list(lines: &[String]) -> String {
    let shown = lines.iter().take(MOST_ROWS);
    let items = shown.map(|line| format!("- {}\n", inline(line)));
    String::from_iter(items) + &more(lines.len(), MOST_ROWS)
}

fn facts(facts: &[Fact]) -> String {
    let line = |fact: &Fact| {
        let shown = fact.values.iter().take(MOST_ROWS);
        let values = Vec::from_iter(shown.map(|value| inline(value))).join("; ");
        format!("- **{}**: {values}\n", fact.label)
    };
    facts.iter().map(line).collect()
}

fn excerpt(excerpt: &Excerpt) -> String {
    let sides = excerpt
        .sides
        .iter()
        .flat_map(|[old, new]| match (old, new) {
            (Some(same), _) if old == new => vec![format!("  {same}")],
            _ => old
                .iter()
                .map(|line| format!("- {line}"))
                .chain(new.iter().map(|line| format!("+ {line}")))
                .collect(),
        });
    let output = Vec::from_iter(excerpt.output.lines().map(str::to_owned));
    let lines = output[output.len().saturating_sub(MOST_LINES)..]
        .iter()
        .cloned()
        .chain(sides.take(MOST_LINES));
    let text = String::from_iter(lines.map(|line| format!("{line:.WIDEST$}\n")));
    let fence = fence(&text, 3);
    let language = if excerpt.sides.is_empty() {
        "text"
    } else {
        "diff"
    };
    let quote = (!text.is_empty()).then(|| format!("\n{fence}{language}\n{text}{fence}\n"));
    let (title, notes) = (inline(&excerpt.title), list(&excerpt.notes));
    format!("#### {title}\n\n{notes}{}", String::from_iter(quote))
}

fn block(block: &Block) -> Vec<String> {
    match block {
        Block::Table(one) => vec![table(one)],
        Block::Facts(all) => vec![facts(all)],
        Block::Notes(lines) => vec![list(lines)],
        Block::Excerpts(all) => all
            .iter()
            .take(MOST_EXCERPTS)
            .map(excerpt)
            .chain([more(all.len(), MOST_EXCERPTS)])
            .collect(),
        Block::Charts(_) | Block::Lanes(_) | Block::Meters(_) => Vec::new(),
    }
}

pub(crate) fn write(page: &Page) -> String {
    let mark = match tone(&page.verdict) {
        "good" => '✅',
        "bad" => '❌',
        _ => '⏹',
    };
    let tiles = Table::of_facts(&page.tiles);
    let mut parts = vec![
        format!(
            "## {mark} {}: {} (run {})\n",
            page.verdict,
            inline(&page.name),
            page.id
        ),
        list(&page.reasons),
    ];
    parts.extend(page.subject.iter().map(|line| inline(line) + "\n"));
    parts.extend((!page.tiles.is_empty()).then(|| table(&tiles)));
    parts.push(facts(&page.about));
    for section in page.sections.iter().filter(|section| !section.is_detail) {
        let blocks = Vec::from_iter(section.blocks.iter().flat_map(block));
        parts.extend((!blocks.is_empty()).then(|| format!("### {}\n", section.title)));
        parts.extend(blocks);
    }
    let mut text = String::new();
    for part in parts.into_iter().filter(|part| !part.is_empty()) {
        if text.len() + part.len() > LONGEST {
            return text + "The rest is in the HTML report.\n";
        }
        text = text + part.trim_start() + "\n";
    }
    text.trim_end().to_owned() + "\n"
}
