//! What a signal leaves behind.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::sandbox::{Sandbox, graph};

/// A page is explained while its draft is open, which gives a signal time to arrive.
fn writing_a_page(sandbox: &Sandbox, mut command: Command) -> Child {
    sandbox.write("long.toml", graph(32, &["op = 'conv', channels = 24, kernel = 3"; 1500])).write("page.html", "old");
    command.args("run long.toml -p kdp720 -o page.html".split(' ')).current_dir(sandbox.path(""));
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !sandbox.files()[0].starts_with(".npusim-") {
        assert!(child.try_wait().unwrap().is_none(), "it ended without a draft");
        std::thread::sleep(Duration::from_millis(1));
    }
    child
}

fn send(signal: &str, child: &Child) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap().success());
}

#[test]
fn a_signal_while_writing_leaves_the_old_file_and_no_draft() {
    for signal in ["INT", "TERM"] {
        let sandbox = Sandbox::new();
        let mut child = writing_a_page(&sandbox, sandbox.command(""));
        send(signal, &child);
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert_eq!(sandbox.files(), ["long.toml", "net.toml", "page.html"]);
        assert_eq!(sandbox.read("page.html"), "old");
    }
}

#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let (sandbox, mut nohup) = (Sandbox::new(), Command::new("nohup"));
    nohup.arg(env!("CARGO_BIN_EXE_npusim"));
    let mut child = writing_a_page(&sandbox, nohup);
    send("HUP", &child);
    assert!(child.wait().unwrap().success() && sandbox.read("page.html").starts_with("<!DOCTYPE"));
}
