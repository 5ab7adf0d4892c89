//! Messages beside the result. They quote users' files, so their text is made safe for a terminal.

use std::fmt::Display;
use std::io::Write;

use clap::builder::styling::{AnsiColor, Style};
use npusim_report::text::safe_lines;

pub fn error(message: impl Display) {
    say(AnsiColor::Red.on_default().bold(), "error", message);
}

pub fn warning(message: impl Display) {
    say(AnsiColor::Yellow.on_default().bold(), "warning", message);
}

/// A choice that npusim made for the user.
pub fn note(message: impl Display) {
    say(Style::new().bold(), "note", message);
}

fn say(style: Style, label: &str, message: impl Display) {
    // anstream drops the colour under NO_COLOR and off a terminal. If this write fails, nowhere is left to say so.
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", safe_lines(&message.to_string()));
}
