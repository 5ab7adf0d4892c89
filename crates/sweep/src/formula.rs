//! An expression whose names are tied to the columns of a sweep, or to values that its profiles fix.

use npusim_hw::Profile;
use npusim_ir::names::nearest;
use npusim_sim::Error;

use super::expression::{Expression, Name, Values, point_at};
use super::{Level, Measure, Metric, Setting};

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(super) enum Operand {
    /// By its place among the results' settings.
    Setting(usize),
    Measure(Metric),
    /// A key that is neither varied nor linked, with its value in each profile.
    Fixed(Vec<Level>),
}

/// A row, or a design that is yet to be one.
pub(super) trait Cells {
    fn level(&self, setting: usize) -> &Level;
    fn profile(&self) -> usize;
    /// NaN where there is none.
    fn figure(&self, metric: Metric) -> f64;

    fn level_of<'a>(&'a self, operand: &'a Operand) -> Option<&'a Level> {
        match operand {
            Operand::Setting(setting) => Some(self.level(*setting)),
            Operand::Fixed(levels) => Some(&levels[self.profile()]),
            Operand::Measure(_) => None,
        }
    }

    fn number(&self, operand: &Operand) -> f64 {
        match operand {
            Operand::Measure(metric) => self.figure(*metric),
            _ => self.level_of(operand).and_then(Level::number).unwrap_or(f64::NAN),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Formula {
    pub expression: Expression,
    /// One for each of its names.
    pub operands: Vec<Operand>,
}

impl Formula {
    pub fn on<'a, C: Cells>(&'a self, cells: &'a C) -> impl Values + 'a {
        struct On<'a, C>(&'a [Operand], &'a C);

        impl<C: Cells> Values for On<'_, C> {
            fn number(&self, name: usize) -> f64 {
                self.1.number(&self.0[name])
            }

            fn is(&self, name: usize, level: &Level) -> bool {
                self.1
                    .level_of(&self.0[name])
                    .is_some_and(|own| own.to_string().eq_ignore_ascii_case(&level.to_string()))
            }
        }

        On(&self.operands, cells)
    }

    pub fn holds(&self, cells: &impl Cells) -> bool {
        self.expression.holds(&self.on(cells))
    }

    pub fn metrics(&self) -> impl Iterator<Item = Metric> {
        self.operands.iter().filter_map(|operand| match operand {
            Operand::Measure(metric) => Some(*metric),
            _ => None,
        })
    }
}

/// What names can stand for. Results that are merged have no profiles.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub settings: &'a [Setting],
    pub measures: &'a [Measure],
    pub profiles: &'a [Profile],
}

impl Scope<'_> {
    /// `role` starts a message, as `--where` does.
    pub fn bind(&self, role: &str, expression: &Expression) -> Result<Formula, Error> {
        let known: Vec<&str> = self.settings.iter().map(|setting| setting.name.as_str()).collect();
        let refuse = |message: String| Error::Request(format!("{role}: {message}"));
        let expression = Expression::parse(&expression.text, &known).map_err(refuse)?;
        let operand = |Name { text, place, is_text }: &Name| {
            self.operand(text, *is_text).map_err(|cause| refuse(point_at(&expression.text, place, &cause)))
        };
        Ok(Formula { operands: expression.names.iter().map(operand).collect::<Result<_, _>>()?, expression })
    }

    pub fn operand(&self, name: &str, is_text: bool) -> Result<Operand, String> {
        let operand = self.find(name).ok_or_else(|| self.no_such_column(name))?;
        let levels = match &operand {
            Operand::Setting(setting) => &self.settings[*setting].levels[..],
            Operand::Fixed(levels) => levels,
            Operand::Measure(_) if is_text => return Err(format!("`{name}` is a number, not a text")),
            Operand::Measure(_) => return Ok(operand),
        };
        match levels.first().filter(|_| !is_text && levels.iter().all(|level| level.number().is_none())) {
            Some(level) => {
                Err(format!("`{name}` is no number\n  help: compare it with a text, as in {name}=='{level}'"))
            }
            None => Ok(operand),
        }
    }

    fn find(&self, name: &str) -> Option<Operand> {
        let settings = self.settings;
        let metric = name.parse().ok().filter(|&metric| self.measures.iter().any(|it| it.metric == metric));
        // A key may be varied by a pattern.
        let sets = |pattern: &str, profile: &Profile| {
            profile.resolve(pattern).is_ok_and(|keys| keys.iter().any(|key| key == name))
        };
        let by_pattern = || settings.iter().position(|it| self.profiles.iter().any(|profile| sets(&it.name, profile)));
        let setting = || settings.iter().position(|setting| setting.name == name).or_else(by_pattern);
        let in_profile = |profile: &Profile| {
            let listed = || profile.keys().into_iter().find(|key| key.key == name).map(|key| key.value);
            let value = profile.value(name).cloned().or_else(listed).filter(|value| !value.is_null())?;
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            (!value.is_object()).then(|| Level::parse(&text))
        };
        let fixed = || self.profiles.iter().map(in_profile).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty());
        metric.map(Operand::Measure).or_else(|| setting().map(Operand::Setting)).or_else(|| fixed().map(Operand::Fixed))
    }

    fn no_such_column(&self, name: &str) -> String {
        let metrics = self.measures.iter().map(|measure| measure.metric.name());
        let keys = self.settings.iter().filter(|setting| setting.is_numeric());
        let names: Vec<&str> = keys.map(|setting| setting.name.as_str()).chain(metrics).collect();
        let fixed = self.profiles.iter().take(1).flat_map(Profile::values).map(|(key, _)| key);
        let fixed: Vec<String> = fixed.filter(|key| key.contains('.') == name.contains('.')).collect();
        let guess = nearest(name, names.iter().copied().chain(fixed.iter().map(String::as_str)));
        let cause = match name.parse::<Metric>() {
            Ok(metric) if metric.is_first_order() => {
                "; it needs a profile with a `process.node_nm`, or coefficients".into()
            }
            Ok(metric) if metric.is_of_language() => "; it needs a language model".into(),
            Ok(_) => "; no profile here has it".into(),
            Err(_) if self.profiles.is_empty() && name.contains('.') => "; only a varied or linked key has one".into(),
            Err(_) if self.profiles.iter().any(|profile| profile.resolve(name).is_ok()) => {
                "; a profile leaves it unset".into()
            }
            Err(_) => guess.map(|guess| format!("; did you mean `{guess}`?")).unwrap_or_default(),
        };
        format!(
            "there is no column of numbers `{name}`{cause}\n  help: choose from {}, or put a text in quotes",
            names.join(", ")
        )
    }
}
