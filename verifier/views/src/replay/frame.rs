//! Draws a player: a title, the emulated terminal, the latest events beside or below it, and a status line.

use std::fmt::Write as _;

use deed_evidence::Kind;
use vt100::{Cell, Color};

use super::{Item, Player};
use crate::describe::is_active;

/// The narrowest that the events may be beside the output; else they go below it.
const EVENT_COLUMNS: u16 = 50;
/// The width of an event's time and pid.
const INDENT: usize = 14;
const PLAIN: &str = "\x1b[0m";
const BAR: &str = "\x1b[0;7m";

/// The real terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Look {
    /// Its width in characters.
    pub columns: u16,
    /// Its height in lines.
    pub rows: u16,
    /// Whether to use colour.
    pub colour: bool,
}

/// The sizes of the panes, each in rows and columns.
struct Layout {
    output: (u16, u16),
    events: (u16, u16),
    beside: bool,
}

impl Player<'_> {
    /// Fits output that went to no terminal to this one. Call it before [`Self::catch_up`].
    pub fn fit(&mut self, look: Look) {
        self.set_pane(self.layout(look).output);
    }

    /// One string for each row, to be written from its first column with wrapping off. Their only
    /// control sequences set attributes, erase to the end of the line and move within it.
    pub fn frame(&self, look: Look, status: &str) -> Vec<String> {
        let Layout {
            output,
            events,
            beside,
        } = self.layout(look);
        let failed = "some output could not be drawn; `deed replay FILE | less` has it all";
        let warnings = self.tape.warning.as_deref().into_iter();
        let warnings = warnings.chain(self.has_failed.then_some(failed));
        let warnings = String::from_iter(warnings.map(|it| format!("[{it}] ")));
        let title = format!(" {warnings}replay of {}", self.tape.command);
        let mut rows = vec![bar(&title, look.columns)];

        let (cursor, _) = self.terminal.screen().cursor_position();
        let top = (cursor + 1).saturating_sub(output.0);
        let printed = (top..top + output.0).map(|row| self.output_row(row, output.1, look.colour));
        let mut lines = self.event_rows(events, look.colour);
        if beside {
            lines.insert(0, bar(self.heading(), events.1));
            let edge = format!("\x1b[{}G{BAR} {PLAIN}\x1b[K", output.1 + 1);
            rows.extend(
                printed
                    .zip(lines)
                    .map(|(left, right)| left + &edge + &right),
            );
        } else {
            rows.extend(printed);
            rows.push(bar(self.heading(), events.1));
            rows.append(&mut lines);
        }
        rows.push(bar(status, look.columns));
        rows.truncate(look.rows.into());
        rows
    }

    fn heading(&self) -> &'static str {
        match self.unfolded {
            true => " seconds  pid kernel events",
            false => " seconds  pid kernel events (routine ones folded)",
        }
    }

    fn layout(&self, look: Look) -> Layout {
        let recorded = self.tape.terminal_size;
        let rows = look.rows.saturating_sub(2).max(2);
        let columns = recorded.map_or((look.columns / 2).max(60), |(_, columns)| columns);
        if let Some(rest) = look
            .columns
            .checked_sub(columns)
            .filter(|it| *it > EVENT_COLUMNS)
        {
            return Layout {
                output: (rows, columns),
                events: (rows - 1, rest - 1),
                beside: true,
            };
        }
        let most = (rows - rows / 3 - 1).max(1);
        let above = recorded.map_or(most, |(rows, _)| rows.min(most));
        Layout {
            output: (above, look.columns),
            events: (rows - above - 1, look.columns),
            beside: false,
        }
    }

    fn output_row(&self, row: u16, columns: u16, colour: bool) -> String {
        let (mut line, mut style) = (String::from(PLAIN), String::from(PLAIN));
        let screen = self.terminal.screen();
        let cells = (0..columns).map_while(|column| Some((column, screen.cell(row, column)?)));
        for (column, cell) in cells.filter(|(_, cell)| !cell.is_wide_continuation()) {
            let wanted = style_of(cell, colour);
            if wanted != style {
                line += &wanted;
                style = wanted;
            }
            let start = line.len();
            line.extend(cell.contents().chars().filter(|it| !is_active(*it)));
            if line.len() == start {
                line.push(' ');
            } else if !cell.contents().is_ascii() {
                // The real terminal may measure it otherwise, and must not be pushed into the events.
                let _ = write!(line, "\x1b[{}G", column + 2 + u16::from(cell.is_wide()));
            }
        }
        line + PLAIN
    }

    /// The latest events before the place, padded to the pane's height.
    fn event_rows(&self, (rows, columns): (u16, u16), colour: bool) -> Vec<String> {
        let before = self.tape.entries[..self.wanted].iter().rev();
        let events = before.filter(|it| self.shows(it)).filter_map(|entry| {
            let Item::Event { line, kind, .. } = &entry.item else {
                return None;
            };
            let line = format!("{:8.3} {line}", entry.time.as_secs_f64());
            let style = if colour { colour_of(*kind) } else { PLAIN };
            let parts = wrapped(&line, columns.into()).into_iter().rev();
            Some(parts.map(move |part| format!("{style}{part}{PLAIN}")))
        });
        let mut lines = Vec::from_iter(events.flatten().take(rows.into()));
        lines.reverse();
        lines.resize(rows.into(), String::new());
        lines
    }
}

fn bar(text: &str, columns: u16) -> String {
    let width = usize::from(columns);
    format!("{BAR}{text:<width$.width$}{PLAIN}")
}

/// One row, or two. What does not fit in two is cut from the middle, since a path's end says most.
fn wrapped(line: &str, width: usize) -> Vec<String> {
    let characters = Vec::from_iter(line.chars());
    let Some((first, rest)) = characters
        .split_at_checked(width)
        .filter(|it| !it.1.is_empty())
    else {
        return vec![line.into()];
    };
    let cut = rest.len().saturating_sub(width.saturating_sub(INDENT));
    let mark = if cut > 0 { "..." } else { "" };
    let second = format!("{mark:>INDENT$}{}", String::from_iter(&rest[cut..]));
    vec![String::from_iter(first), second]
}

fn colour_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Gap => "\x1b[0;1;31m",
        Kind::Exec => "\x1b[0;1m",
        Kind::Connect | Kind::Bind | Kind::Listen | Kind::Accept | Kind::Send | Kind::Request => {
            "\x1b[0;36m"
        }
        _ if kind.is_change() => "\x1b[0;33m",
        _ => PLAIN,
    }
}

fn style_of(cell: &Cell, colour: bool) -> String {
    let mut style = String::from("\x1b[0");
    let flags = [
        cell.bold(),
        cell.dim(),
        cell.italic(),
        cell.underline(),
        cell.inverse(),
    ];
    let codes = flags.into_iter().zip([";1", ";2", ";3", ";4", ";7"]);
    style.extend(codes.filter_map(|(is_set, code)| is_set.then_some(code)));
    for (shade, layer) in [(cell.fgcolor(), 38), (cell.bgcolor(), 48)] {
        let _ = match shade {
            Color::Idx(index) if colour => write!(style, ";{layer};5;{index}"),
            Color::Rgb(red, green, blue) if colour => {
                write!(style, ";{layer};2;{red};{green};{blue}")
            }
            _ => Ok(()),
        };
    }
    style + "m"
}
