//! The programs of one model on designs that differ only in rates. Many paces share a mapping, and so a program.

use std::sync::{Arc, Mutex, RwLock};

use foldhash::HashMap;
use npusim_hw::{Chip, Planning};
use npusim_scheduler::{Mapping, ScheduleError, Scheduler};
use npusim_sim::Arrangement;
use npusim_sim::throughput::Scheduled;
use npusim_timing::Overflow;

/// Bounds on what is remembered, past which all of it is forgotten: paces, and the commands of all programs.
const MAX_PACES: usize = 1 << 14;
const MAX_COMMANDS: usize = 1 << 15;

pub(super) struct Candidate {
    pub scheduled: Scheduled,
    pub misfit: Option<Arc<str>>,
}

/// A program, or why there is none.
pub(super) type Compiled = Result<Arc<Candidate>, Arc<str>>;

#[derive(Default)]
pub(super) struct Programs(RwLock<Known>);

/// The programs of one group of designs: for each model, pass and arrangement.
#[derive(Default)]
pub(super) struct Shelf(Mutex<HashMap<[usize; 3], Arc<Programs>>>);

impl Shelf {
    pub fn programs(&self, place: [usize; 3]) -> Arc<Programs> {
        self.0.lock().expect("nothing panics while it is locked").entry(place).or_default().clone()
    }
}

#[derive(Default)]
struct Known {
    by_pace: HashMap<Planning, Compiled>,
    by_mapping: HashMap<Mapping, Compiled>,
    commands: usize,
}

pub(super) struct Compiler<'a> {
    scheduler: Scheduler<'a>,
    /// The arrangement's part of it.
    chip: &'a Chip,
    arrangement: Arrangement,
    /// `None` where only one design has this structure.
    programs: Option<Arc<Programs>>,
    /// Why no design is feasible, even one that the model fits.
    obstacle: Option<String>,
}

impl<'a> Compiler<'a> {
    pub fn new(
        scheduler: Result<Scheduler<'a>, ScheduleError>,
        chip: &'a Chip,
        arrangement: Arrangement,
        programs: Option<Arc<Programs>>,
        obstacle: Option<String>,
    ) -> Result<Self, Arc<str>> {
        Ok(Self { scheduler: scheduler.map_err(unscheduled)?, chip, arrangement, programs, obstacle })
    }

    /// `latest` is the caller's last answer, which the next design often shares.
    pub fn program<'b>(
        &self,
        planning: &Planning,
        latest: &'b mut Option<(Planning, Compiled)>,
    ) -> Result<&'b Candidate, Arc<str>> {
        latest.take_if(|(earlier, _)| earlier != planning);
        let (_, compiled) = latest.get_or_insert_with(|| (*planning, self.find(planning)));
        compiled.as_deref().map_err(Arc::clone)
    }

    fn find(&self, planning: &Planning) -> Compiled {
        let map = || self.scheduler.map(planning).map_err(unscheduled);
        let Some(Programs(known)) = self.programs.as_deref() else { return self.emit(&map()?) };
        let read = || known.read().expect("nothing panics while it is written");
        if let Some(compiled) = read().by_pace.get(planning) {
            return compiled.clone();
        }
        let mapping = map()?;
        let emitted = read().by_mapping.get(&mapping).cloned();
        let compiled = emitted.clone().unwrap_or_else(|| self.emit(&mapping));
        let mut known = known.write().expect("nothing panics while it is written");
        if known.commands > MAX_COMMANDS && emitted.is_none() {
            *known = Known::default();
        } else if known.by_pace.len() >= MAX_PACES {
            known.by_pace.clear();
        }
        if emitted.is_none() {
            known.commands += compiled.as_ref().map_or(1, |it| it.scheduled.program.commands.len());
            known.by_mapping.insert(mapping, compiled.clone());
        }
        known.by_pace.insert(*planning, compiled.clone());
        compiled
    }

    fn emit(&self, mapping: &Mapping) -> Compiled {
        let program = self.scheduler.emit(mapping).map_err(unscheduled)?;
        let misfit = program.overflows.first().map(misfit).or_else(|| self.obstacle.as_deref().map(Into::into));
        Ok(Arc::new(Candidate { scheduled: Scheduled::new(self.chip, self.arrangement, program), misfit }))
    }
}

/// Words an error as a row's reason: its kind, then its cause without the advice, which is for a single run.
pub(super) fn reason<E: ToString>(kind: &str) -> impl Fn(E) -> Arc<str> {
    move |error| format!("{kind}: {}", error.to_string().lines().next().unwrap_or_default()).into()
}

pub(super) fn unscheduled(error: ScheduleError) -> Arc<str> {
    match error {
        ScheduleError::TooLarge(_) | ScheduleError::Binding(_) => reason("past a limit")(error),
        ScheduleError::Pin { .. } | ScheduleError::NoMapping => reason("invalid design")(error),
    }
}

fn misfit(Overflow { memory, needed_bytes, capacity_bytes }: &Overflow) -> Arc<str> {
    let (needed, capacity) = (needed_bytes.div_ceil(1024), capacity_bytes / 1024);
    format!("does not fit: needs {needed} KiB of {memory}, which has {capacity} KiB").into()
}
