//! The `npusim` command.

use std::path::Path;

use clap::Parser;
use npusim_explore::{Model, Options, simulate};
use npusim_hw::{Profile, parse_value};
use npusim_ir::read::ReadOptions;
use serde_json::json;

#[derive(Parser)]
struct Cli {
    command: String,
    model: String,
    #[arg(long)]
    profile: String,
    #[arg(long)]
    format: Option<String>,
    #[arg(long)]
    set: Vec<String>,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let cli = Cli::parse();
    let graph = Model::find(&cli.model, Path::new(""), ReadOptions::default())?.graph()?;
    let settings: Vec<_> =
        cli.set.iter().filter_map(|set| set.split_once('=')).map(|(key, value)| (key, parse_value(value))).collect();
    let profile = Profile::load(&cli.profile)?.with(&settings)?;
    let outcome = simulate(&graph, &profile, &Options::default())?;
    let s = &outcome.summary;
    let commands = outcome.commands.iter().map(|c| {
        json!({"name": c.name, "op": c.op, "tiles": c.tiles, "nodes": c.nodes, "mac_cycles": c.mac_cycles,
            "runtime_ms": c.runtime_ms, "weight_bytes": c.weight_bytes, "read_bytes": c.read_bytes,
            "write_bytes": c.write_bytes, "in_layout": c.in_layout, "out_layout": c.out_layout})
    });
    let summary = json!({"latency_ms": s.latency_ms, "itc_ms": s.itc_ms, "weight_bytes": s.weight_bytes,
        "read_bytes": s.read_bytes, "write_bytes": s.write_bytes, "mac_cycles": s.mac_cycles, "time": s.time.parts()});
    println!("{}", json!({"summary": summary, "commands": commands.collect::<Vec<_>>()}));
    Ok(())
}
