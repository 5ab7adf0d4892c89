//! Where results go.

use std::process::Stdio;

use crate::sandbox::{NET, Sandbox};

const RUN: &str = "run net.toml --profile kdp720";

#[test]
fn the_extension_chooses_the_format_unless_one_is_given() {
    let sandbox = Sandbox::new();
    for (options, format) in [
        ("-o a.JSON", "json"),
        ("-o a.csv", "csv"),
        ("-o a.txt", "table"),
        ("-o a", "table"),
        ("-o b.json -f trace", "trace"),
    ] {
        assert_eq!(sandbox.stdout(&format!("{RUN} {options}")), "");
        let file = options.split(' ').nth(1).unwrap();
        assert_eq!(sandbox.read(file), sandbox.stdout(&format!("{RUN} -f {format} -o -")), "{options}");
    }
    sandbox.check(&format!("{RUN} -o a.xlsx"), 2, "add --format table|json|csv");
}

#[test]
fn a_file_is_replaced_whole_or_not_at_all() {
    let sandbox = Sandbox::new();
    sandbox.write("out.txt", "before");
    // A second name for the old content, which writing in place would change too.
    std::fs::hard_link(sandbox.path("out.txt"), sandbox.path("held.txt")).unwrap();
    sandbox.check("run net.toml -p kdp720,kdp520 -f trace -o out.txt", 2, "one chip");
    assert_eq!(sandbox.read("out.txt"), "before");
    sandbox.stdout(&format!("{RUN} -o out.txt"));
    assert!(sandbox.read("out.txt").contains("FPS"));
    assert_eq!(sandbox.read("held.txt"), "before");
    assert_eq!(sandbox.files(), ["held.txt", "net.toml", "out.txt"]);
}

#[test]
fn an_input_is_never_replaced() {
    let sandbox = Sandbox::new();
    let (parent, child) = ("extends = 'kdp720'", "extends = 'parent.toml'");
    sandbox.write("parent.toml", parent);
    sandbox.write("child.toml", child);
    std::fs::create_dir(sandbox.path("sub")).unwrap();
    for command in [
        "run net.toml -p child.toml -f json -o sub/../net.toml",
        "run net.toml -p child.toml -f json -o ./child.toml",
        "run net.toml -p kdp520,child.toml -f json -o parent.toml",
        "inspect net.toml -f json -o net.toml",
        "convert ./net.toml -o net.toml",
        "profiles show child.toml -f json -o parent.toml",
    ] {
        sandbox.check(command, 1, "it is an input");
    }
    assert_eq!(["net.toml", "parent.toml", "child.toml"].map(|file| sandbox.read(file)), [NET, parent, child]);
}

#[cfg(unix)]
#[test]
fn a_link_is_written_through_and_permissions_stay() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let sandbox = Sandbox::new();
    sandbox.write("private.txt", "before");
    std::fs::set_permissions(sandbox.path("private.txt"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("private.txt", sandbox.path("link.txt")).unwrap();
    symlink("net.toml", sandbox.path("model.txt")).unwrap();
    sandbox.stdout(&format!("{RUN} -o link.txt"));
    assert!(sandbox.read("private.txt").contains("FPS"));
    assert_eq!(sandbox.path("private.txt").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    sandbox.check(&format!("{RUN} -o model.txt"), 1, "it is an input");
}

#[test]
fn a_closed_pipe_is_no_error_and_hides_no_missed_budget() {
    let sandbox = Sandbox::new();
    let status_and_stderr = |arguments: &str| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = sandbox.command(arguments).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    // The output of a large model meets the closed pipe before its end.
    let formats = ["table", "json", "csv", "kneron", "trace"];
    let runs = formats.map(|format| format!("run rvm-mobilenet-v3 -p kdp520 -f {format}"));
    for arguments in runs.iter().map(String::as_str).chain(["completions bash", "--help"]) {
        assert_eq!(status_and_stderr(arguments), (0, String::new()), "{arguments}");
    }
    assert_eq!(status_and_stderr(&format!("{RUN} --max-latency-ms 0.0001")).0, 3);
}

#[test]
fn no_color_turns_colour_off() {
    let sandbox = Sandbox::new();
    let is_coloured = |variables: &[&str]| {
        let output = sandbox.command("run nothing").envs(variables.iter().map(|name| (name, "1"))).output().unwrap();
        output.stderr.contains(&0x1b)
    };
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]) && !is_coloured(&[]));
}
