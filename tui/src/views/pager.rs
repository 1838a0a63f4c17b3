//! A text that fills the screen. It scrolls, can be searched, and has places that `n` steps through.

use std::cell::{Cell, RefCell};

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph, Widget};
use testrig_protocol::units;

use crate::app::App;
use crate::{theme, widgets};

/// This many lines stay on show above the place that was stepped to.
const CONTEXT: usize = 3;

/// A text to be drawn. A line that is too long is folded.
#[derive(Default)]
pub(crate) struct Page<'a> {
    pub title: &'a str,
    pub lines: Vec<Line<'a>>,
    /// The lines that `n` and `N` step through while nothing is searched for, in their order.
    pub stops: Vec<usize>,
    /// What a stop is, such as `difference`.
    pub stop_name: &'static str,
    /// The page opens at its first stop.
    pub opens_at_stop: bool,
    /// The page opens at its end, and stays there as it grows, until the person scrolls up.
    pub follows: bool,
}

/// What the person has chosen in the pager, and what it has last drawn.
#[derive(Default)]
pub(crate) struct Pager {
    pub query: String,
    pub is_typing: bool,
    /// The folded lines that have a match or, with no query, a stop.
    places: RefCell<Vec<usize>>,
    /// The index of the place that was stepped to.
    place: Cell<Option<usize>>,
    /// The next frame goes to the first place from the top of the screen on.
    seeks: Cell<bool>,
    /// The greatest first line of the latest frame, or `None` before a page's first frame.
    last_line: Cell<Option<usize>>,
    text: RefCell<String>,
}

impl Pager {
    pub fn text(&self) -> String {
        self.text.borrow().clone()
    }

    pub fn has_places(&self) -> bool {
        !self.places.borrow().is_empty()
    }

    pub fn query_changed(&self) {
        self.seeks.set(true);
    }

    /// Goes to the next place or the one before, and round at the ends. `scroll` is the first line on show.
    pub fn step(&self, by: isize, scroll: &Cell<usize>) {
        let places = self.places.borrow();
        let first_on_show = places.partition_point(|&line| line < scroll.get()) as isize;
        let next = match self.place.get() {
            Some(place) => place as isize + by,
            None => first_on_show + by.min(0),
        };
        let next = next.rem_euclid(places.len().max(1) as isize) as usize;
        if let Some(line) = places.get(next) {
            self.place.set(Some(next));
            scroll.set(line.saturating_sub(CONTEXT));
        }
    }

    /// After the person has scrolled, a step starts from what is on show.
    pub fn scrolled(&self) {
        self.place.set(None);
    }
}

/// Draws lines that each have one style, with no stops.
pub(crate) fn draw(
    app: &App,
    title: &str,
    lines: impl Iterator<Item = (String, Style)>,
    area: Rect,
    buffer: &mut Buffer,
) {
    let lines = lines.map(|(text, style)| Line::styled(text, style));
    let page = Page {
        title,
        lines: lines.collect(),
        ..Page::default()
    };
    page.draw(app, area, buffer);
}

/// The width of the text in a pager.
pub(crate) fn width(area: Rect) -> usize {
    usize::from(area.width).saturating_sub(4)
}

impl Page<'_> {
    pub fn draw(self, app: &App, area: Rect, buffer: &mut Buffer) {
        let (pager, width) = (&app.pager, width(area));
        let (lines, places) = self.lay_out(&pager.query.to_lowercase(), width);
        let texts = Vec::from_iter(self.lines.iter().map(Line::to_string));
        pager.text.replace(texts.join("\n"));
        pager.places.replace(places);

        let mut block =
            theme::panel(widgets::tail(self.title, width)).padding(Padding::horizontal(1));
        let room = usize::from(block.inner(area).height);
        let last = lines.len().saturating_sub(room);
        let before = pager.last_line.replace(Some(last));
        if pager.seeks.take() || before.is_none() && self.opens_at_stop {
            pager.scrolled();
            pager.step(1, &app.scroll);
        } else if self.follows && before.is_none_or(|before| app.scroll.get() >= before) {
            app.scroll.set(last);
        }
        let first = app.scroll.get().min(last);
        app.scroll.set(first);

        if lines.len() > room {
            let place = format!(
                " lines {} to {} of {} ",
                first + 1,
                first + room,
                lines.len()
            );
            block = block.title_bottom(Line::raw(place).right_aligned());
        }
        let places = pager.places.borrow();
        let name = match pager.query.as_str() {
            "" => self.stop_name.to_owned(),
            query => format!("/{query}:"),
        };
        block = block.title_bottom(match (pager.place.get(), places.len()) {
            (_, 0) if pager.query.is_empty() => String::new(),
            (_, 0) => format!(" {name} not found "),
            (Some(place), all) => format!(" {name} {} of {all} ", place + 1),
            (None, all) if pager.query.is_empty() => {
                format!(" {} ", units::counted(all as u64, &name))
            }
            (None, all) => format!(" {name} {all} found "),
        });
        Paragraph::new(Vec::from_iter(lines.into_iter().skip(first).take(room)))
            .block(block)
            .render(area, buffer);
        let current = pager.place.get().and_then(|place| places.get(place));
        if let Some(row) = current.and_then(|line| line.checked_sub(first))
            && row < room
            && let Some(cell) = buffer.cell_mut((area.x, area.y + 1 + row as u16))
        {
            cell.set_char('▶').set_style(theme::ACCENT);
        }
    }

    /// The folded lines, with the matches marked, and the numbers of those that are places.
    fn lay_out(&self, query: &str, width: usize) -> (Vec<Line<'_>>, Vec<usize>) {
        let (mut lines, mut places) = (Vec::new(), Vec::new());
        for (number, line) in self.lines.iter().enumerate() {
            if query.is_empty() && self.stops.binary_search(&number).is_ok() {
                places.push(lines.len());
            }
            let has_match = !query.is_empty() && line.to_string().to_lowercase().contains(query);
            if !has_match && line.width() <= width {
                lines.push(line.clone());
                continue;
            }
            let (mut letters, mut lowered, mut ends) = (Vec::new(), String::new(), Vec::new());
            for letter in line.styled_graphemes(Style::new()) {
                letters.push(Span::styled(letter.symbol, letter.style));
                if has_match {
                    lowered += &letter.symbol.to_lowercase();
                    ends.push(lowered.len());
                }
            }
            let mut starts = Vec::new();
            for (at, _) in lowered.match_indices(query).filter(|_| has_match) {
                let [from, to] =
                    [at, at + query.len() - 1].map(|byte| ends.partition_point(|&end| end <= byte));
                starts.push(from);
                for letter in &mut letters[from..=to] {
                    letter.style = theme::FOUND;
                }
            }
            let (mut starts, mut end) = (starts.into_iter().peekable(), 0);
            for row in fold_letters(letters, width) {
                end += row.spans.len();
                let own = std::iter::from_fn(|| starts.next_if(|&start| start < end));
                places.extend((own.count() > 0).then_some(lines.len()));
                lines.push(row);
            }
        }
        (lines, places)
    }
}

/// Breaks at the edge, not between words: output is laid out by columns.
fn fold_letters(letters: Vec<Span<'_>>, width: usize) -> Vec<Line<'_>> {
    let (mut lines, mut line, mut used) = (Vec::new(), Line::default(), 0);
    for letter in letters {
        if used + letter.width() > width {
            lines.push(std::mem::take(&mut line));
            used = 0;
        }
        used += letter.width();
        line.push_span(letter);
    }
    lines.push(line);
    lines
}

/// Folds a line to `width`, and keeps its styles.
pub(crate) fn fold(line: &Line<'_>, width: usize) -> Vec<Line<'static>> {
    let letters = line.styled_graphemes(Style::new());
    let letters = letters.map(|letter| Span::styled(letter.symbol.to_owned(), letter.style));
    fold_letters(letters.collect(), width)
}

/// The printable lines of a text, for [`draw`].
pub(crate) fn lines(text: &str, style: Style) -> impl Iterator<Item = (String, Style)> + use<> {
    let lines = units::printable_lines(text);
    lines.into_iter().map(move |line| (line, style))
}
