//! Loads the model that a command line names, and passes on what the library says of it.

use std::path::{Path, PathBuf};

use npusim_ir::read::Source;
use npusim_report::text::safe;

use crate::cli::failure::Result;
use crate::cli::options::{ModelArgs, PartitionArgs};
use crate::cli::stderr;
use crate::{Graph, Profile};

const WARNINGS_SHOWN: usize = 10;

pub fn graph(name: &str, args: &ModelArgs) -> Result<Graph> {
    Ok(announced(Graph::read(args.find(name)?, false)?))
}

/// What `run` and `explain` simulate: the model or its stand-in, placed as `--partition` says.
pub fn placed_graph(name: &str, args: &ModelArgs, placement: &PartitionArgs) -> Result<Graph> {
    let mut graph = Graph::read(args.find(name)?, true)?;
    if let Some(path) = &placement.partition {
        graph.follow(&Source::open(path)?)?;
    }
    Ok(announced(graph))
}

fn announced(graph: Graph) -> Graph {
    let (of_file, others) = graph.warnings().split_at(graph.0.document.warnings.len());
    warn(graph.0.settings.matched_report.as_deref().unwrap_or(graph.name()), of_file);
    graph.notes().iter().for_each(stderr::note);
    others.iter().for_each(stderr::warning);
    graph
}

/// Passes on a reader's warnings.
pub fn warn(file: &str, warnings: &[String]) {
    for warning in warnings.iter().take(WARNINGS_SHOWN) {
        stderr::warning(format_args!("{file}: {}", safe(warning)));
    }
    if let more @ 1.. = warnings.len().saturating_sub(WARNINGS_SHOWN) {
        stderr::warning(format_args!("{file}: {more} more; `npusim inspect --format json` lists them all"));
    }
}

/// Refuses `--partition` on a chip that is only a CPU, and warns on one whose compiler writes no such file.
pub fn check_partitions_suit(graph: &Graph, profile: &Profile) -> Result {
    graph.partitions_on(profile)?.into_iter().for_each(stderr::warning);
    Ok(())
}

/// The files that an output must not replace: the model's, the profiles' and those that they extend.
pub fn inputs<'a>(graph: &Graph, profiles: impl IntoIterator<Item = &'a Profile>) -> Vec<PathBuf> {
    let (settings, profile_files) = (&graph.0.settings, profiles.into_iter().flat_map(|profile| profile.0.files()));
    let reports = settings.matched_report.iter().chain(&settings.partition).map(PathBuf::from);
    profile_files.map(Path::to_path_buf).chain([graph.name().into()]).chain(reports).collect()
}
