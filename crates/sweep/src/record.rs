//! What results say of the sweep that made them, so that a merge can tell a part from the whole.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::{Request, Results, Shard};

/// Missing shards that a message lists.
const SHARDS_SHOWN: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub parts: Vec<Part>,
    /// The `--set` and model options that all rows share, as typed in a shell.
    pub arguments: String,
    /// Those of one model or profile alone, by its name.
    pub own_arguments: BTreeMap<String, String>,
    pub links: Vec<String>,
    pub objectives: Vec<String>,
    #[serde(rename = "where")]
    pub constraints: Vec<String>,
    /// The models behind each entry of the model's column that stands for several.
    pub aggregates: BTreeMap<String, Vec<String>>,
    /// Whether a sweep was stopped before its last row.
    pub interrupted: bool,
    pub rows_judged: usize,
    /// Fewer where only the front was kept.
    pub rows_written: usize,
    /// The columns of settings. Any other that is no figure is the user's own.
    pub settings: Vec<String>,
    /// Columns of settings that some rows rightly leave blank.
    pub blank_columns: Vec<String>,
    /// How far to trust the figures.
    pub notes: Vec<String>,
    /// As [`Results::idle`].
    pub idle: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// The same for all shards of one sweep.
    pub sweep: String,
    /// `None` for all of it.
    pub shard: Option<Shard>,
}

impl Record {
    /// All that is known before a sweep runs, but for the notes.
    pub fn of(request: &Request, arguments: String) -> Self {
        let Request { models, profiles, axes, links, samples, search, seed, shard, aggregate, constraints, .. } =
            request;
        let models: Vec<&str> = models.iter().map(|model| model.source.name.as_str()).collect();
        let links: Vec<String> = links.iter().map(ToString::to_string).collect();
        let mut hasher = DefaultHasher::new();
        (&models, &links, &arguments, samples, search, seed, aggregate.map(|it| it.to_string())).hash(&mut hasher);
        profiles.iter().for_each(|profile| (profile.label(), profile.values()).hash(&mut hasher));
        constraints.iter().for_each(|constraint| constraint.to_string().hash(&mut hasher));
        for axis in axes {
            axis.key.hash(&mut hasher);
            axis.levels.iter().for_each(|level| level.to_string().hash(&mut hasher));
        }
        let names = || models.iter().map(|&model| model.into()).collect();
        Self {
            parts: vec![Part { sweep: format!("{:016x}", hasher.finish()), shard: shard.filter(|it| it.count > 1) }],
            aggregates: aggregate.iter().map(|aggregate| (aggregate.label(&models), names())).collect(),
            arguments,
            links,
            ..Self::default()
        }
    }

    /// With the goals and the rows of the results that it is written beside.
    pub fn beside(&self, results: &Results) -> Self {
        let blank = results
            .settings
            .iter()
            .filter(|setting| setting.choices.iter().any(|&at| setting.levels[at as usize].is_blank()));
        Self {
            objectives: results.objectives.iter().map(ToString::to_string).collect(),
            constraints: results.constraints.iter().map(ToString::to_string).collect(),
            settings: results.settings.iter().map(|setting| setting.name.clone()).collect(),
            rows_written: results.len(),
            blank_columns: blank.map(|setting| setting.name.clone()).collect(),
            ..self.clone()
        }
    }

    /// For each sweep of which it has only some shards, which ones it lacks.
    pub fn missing_shards(&self) -> Vec<String> {
        let describe = |((_, count), numbers): ((&str, u32), BTreeSet<u32>)| {
            let missing = (1..=count).filter(|number| !numbers.contains(number));
            let shown: Vec<String> = missing.take(SHARDS_SHOWN).map(|number| format!("{number}/{count}")).collect();
            match count as usize - numbers.len() {
                0 => None,
                1 => Some(format!("shard {} is missing", shown[0])),
                2..=SHARDS_SHOWN => Some(format!("shards {} are missing", shown.join(", "))),
                more => Some(format!("shards {} and {} more are missing", shown.join(", "), more - SHARDS_SHOWN)),
            }
        };
        self.shards().into_iter().filter_map(describe).collect()
    }

    /// Makes one part of each sweep whose shards are all here.
    pub(super) fn join_parts(&mut self) {
        let shards = self.shards().into_iter();
        let complete = shards.filter(|((_, count), numbers)| numbers.len() == *count as usize);
        let mut whole: BTreeSet<String> = complete.map(|((sweep, _), _)| sweep.into()).collect();
        whole.extend(self.parts.iter().filter(|part| part.shard.is_none()).map(|part| part.sweep.clone()));
        self.parts.retain(|part| !whole.contains(&part.sweep));
        self.parts.extend(whole.into_iter().map(|sweep| Part { sweep, shard: None }));
    }

    /// The numbers of the shards that it has, by their sweep and their count.
    fn shards(&self) -> BTreeMap<(&str, u32), BTreeSet<u32>> {
        let mut shards: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (sweep, Shard { number, count }) in self.parts.iter().filter_map(|part| Some((&*part.sweep, part.shard?))) {
            shards.entry((sweep, count)).or_default().insert(number);
        }
        shards
    }
}
