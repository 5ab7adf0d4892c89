//! Messages beside the result. They quote users' files, so their text is made safe for a terminal.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write;

use clap::builder::styling::{AnsiColor, Style};
use npusim_report::text::{safe, safe_lines};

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

/// The parser's own message, which quotes the arguments; in plain text if one of them is not safe to show.
pub fn usage(error: &clap::Error, arguments: &[OsString]) {
    let is_safe = |argument: &str| safe(argument) == argument;
    let _ = if arguments.iter().all(|argument| is_safe(&argument.to_string_lossy())) {
        error.print()
    } else {
        writeln!(anstream::stderr(), "{}", safe_lines(&error.render().to_string()))
    };
}

fn say(style: Style, label: &str, message: impl Display) {
    // anstream drops the colour under NO_COLOR and off a terminal. If this write fails, nowhere is left to say so.
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", safe_lines(&message.to_string()));
}
