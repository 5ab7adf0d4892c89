//! What `validate` and `calibrate` share: the cases file, and where its models are.

use std::path::{Path, PathBuf};

use npusim_fit::{Cases, Selection, Suite};

use crate::cli::failure::Result;
use crate::cli::stderr;

#[derive(clap::Args)]
pub struct CasesArgs {
    /// A table with a model and a time in each row [default: the published figures]
    #[arg(value_name = "CASES.csv")]
    pub cases: Option<PathBuf>,
    /// Look for models anywhere below this folder, instead of beside the cases file
    #[arg(long, value_name = "DIR")]
    pub models: Option<PathBuf>,
}

impl CasesArgs {
    /// Loads and simulates the selected rows, and passes on any warnings.
    pub fn load(&self, selection: Selection<'_>) -> Result<Suite> {
        let cases = self.cases.as_deref().map_or_else(|| Ok(Cases::published()), Cases::open)?;
        let suite = Suite::load(&cases, self.models.as_deref(), selection)?;
        for warning in &suite.warnings {
            stderr::warning(format_args!("{}: {warning}", suite.name));
        }
        Ok(suite)
    }

    /// These options, for a report to state.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        self.models.iter().map(|folder| ("--models", folder.display().to_string())).collect()
    }

    /// The files that an output must not replace.
    pub fn inputs<'a>(&'a self, suite: &'a Suite) -> impl Iterator<Item = &'a Path> {
        let of_trials =
            suite.trials.iter().flat_map(|trial| trial.profile.files().chain([Path::new(&trial.model_path)]));
        of_trials.chain(self.cases.as_deref())
    }
}
