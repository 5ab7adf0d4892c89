//! `explain` for a terminal: the answer, then the evidence.

use std::io::{self, Write};

use npusim_explain::Explanation;

use super::findings::{Findings, Pass, Remedies, Slow};
use crate::Run;
use crate::number::{ms, percent};
use crate::run::causes::{part_meaning, time_parts};
use crate::table::{NodeRow, Table, WIDTH, paragraph};
use crate::text::{safe, shell_word, wrap};

pub fn write(run: &Run, explanation: &Explanation, out: &mut dyn Write) -> io::Result<()> {
    let findings = Findings::new(run, explanation);
    findings.headline.iter().try_for_each(|line| paragraph(out, line))?;
    for (place, pass) in findings.passes.iter().enumerate() {
        time(pass, out)?;
        slowest(&pass.slowest, if place > 0 { "--phase decode " } else { "" }, out)?;
    }
    findings.remedies.iter().try_for_each(|list| remedies(list, out))?;

    writeln!(out, "\nHow sure this is")?;
    [findings.doubt].iter().chain(&run.trust()).try_for_each(|line| paragraph(out, line))?;
    writeln!(out)?;
    paragraph(out, &run.made_by())
}

fn time(Pass { run, phase, .. }: &Pass, out: &mut dyn Write) -> io::Result<()> {
    let parts = time_parts(run);
    if parts.is_empty() {
        return Ok(());
    }
    let mut table = Table::new([phase.unwrap_or("Where the time goes"), ">time", ">share", ""]);
    for (part, part_ms) in parts {
        table.row([part.name(), &ms(part_ms), &percent(run.frame_share(part_ms)), part_meaning(run, part)]);
    }
    write!(out, "\n{table}")
}

/// `phase` has the options that choose this pass.
fn slowest(commands: &[Slow], phase: &str, out: &mut dyn Write) -> io::Result<()> {
    let Some(worst) = commands.first() else { return Ok(()) };
    let row = |slow: &Slow| NodeRow {
        cells: vec![slow.name.into(), slow.time.clone(), slow.share.clone()],
        count: slow.count,
        details: vec![slow.layer.clone(), slow.reason.clone()],
    };
    let table = Table::of_nodes(&["Slowest nodes, and why", ">time", ">share"], commands.iter().map(row).collect());
    writeln!(out, "\n{table}For the arithmetic, add {phase}--node {}", safe(&shell_word(worst.name)))
}

fn remedies(Remedies { heading, list, if_none }: &Remedies, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n{heading}")?;
    if list.is_empty() {
        return writeln!(out, "{if_none}");
    }
    for (number, remedy) in (1..).zip(list) {
        paragraph(out, &format!("{number}. {}", remedy.verdict))?;
        let detail = remedy.detail.iter().flat_map(|detail| wrap(&safe(detail), WIDTH - 3));
        // On one line however long, so that they can be pasted.
        let options = remedy.options.iter().map(|options| safe(options).into());
        detail.chain(options).try_for_each(|line| writeln!(out, "   {line}"))?;
    }
    Ok(())
}
