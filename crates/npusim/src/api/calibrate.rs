use std::io::{self, Write};
use std::path::{Path, PathBuf};

use npusim_fit::{Cases, FitKey, FitOptions, Parameter, Selection, Suite, calibrate};
use npusim_ir::read::Source;
use npusim_report::provenance::Settings;
use npusim_report::{calibrate as report, validate};

use crate::{Error, ErrorKind, Format, Graph, Profile, Report};

/// What a profile that is fitted and not saved is called.
const UNSAVED: &str = "calibrated.toml";

/// A fit of a profile to measured times. Without any, it is to the published ones.
///
/// ```
/// use npusim::{Calibrate, Graph, Profile, simulate};
///
/// let (graph, chip) = (Graph::load("resnet8")?, Profile::load("stm32u575")?);
/// let fit = Calibrate::new(&chip).case(&graph, 150.0).fit("host.relative_cpi=0.5:4").run()?;
/// assert!((simulate(&graph, &fit.profile)?.latency_ms - 150.0).abs() < 2.0);
/// # Ok::<(), npusim::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Calibrate {
    profile: Profile,
    cases: Vec<(Graph, f64)>,
    pub(crate) file: Option<PathBuf>,
    pub(crate) models: Option<PathBuf>,
    pub(crate) keys: Vec<String>,
    pub(crate) from_scratch: bool,
    pub(crate) is_quick: bool,
    /// Whether to fit to the rows of other profiles that inherit the values too.
    pub(crate) is_shared: bool,
}

/// A fitted profile, and how well it holds. Errors are means over families of networks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Calibration {
    /// With the fitted values, and this fit as its evidence.
    pub profile: Profile,
    /// The text of its file, which extends the profile that was fitted, if that has a file or is bundled.
    pub toml: String,
    /// Those that were free to move.
    pub values: Vec<FittedValue>,
    /// Before the fit.
    pub before_error_pct: f64,
    /// After it, on the cases that it was made to.
    pub fitted_error_pct: f64,
    /// On each family, of a fit to the others. `None` where there are too few, or it would flatter.
    pub left_out_error_pct: Option<f64>,
    /// What was assumed of the cases, or left out of them.
    pub warnings: Vec<String>,
    table: Vec<u8>,
    json: Vec<u8>,
}

/// One value of a fit.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FittedValue {
    /// In the profile.
    pub key: String,
    /// `None` where the profile left it unset.
    pub before: Option<f64>,
    /// `None` where no case depends on it, so that it stays as it was.
    pub after: Option<f64>,
    /// Whether the cases settle it.
    pub is_determined: bool,
}

/// A fit with its cases loaded.
pub(crate) struct Prepared<'a> {
    request: &'a Calibrate,
    parameters: Vec<Parameter>,
    keys: Vec<FitKey>,
    pub suite: Suite,
}

impl Calibrate {
    /// Of the values that the profile marks as fitted, unless [`Calibrate::fit`] names others.
    pub fn new(profile: &Profile) -> Self {
        let (file, models, cases, keys) = Default::default();
        Self {
            profile: profile.clone(),
            cases,
            file,
            models,
            keys,
            from_scratch: false,
            is_quick: false,
            is_shared: false,
        }
    }

    /// Adds a measured time of a frame. Graphs of one name are one family, and are left out of a fit together.
    pub fn case(mut self, graph: &Graph, latency_ms: f64) -> Self {
        self.cases.push((graph.clone(), latency_ms));
        self
    }

    /// Takes the cases from a table instead, as `npusim calibrate` does.
    pub fn cases_file(self, path: impl AsRef<Path>) -> Self {
        Self { file: Some(path.as_ref().into()), ..self }
    }

    /// Looks for that table's models anywhere below this folder, instead of beside it.
    pub fn models_folder(self, path: impl AsRef<Path>) -> Self {
        Self { models: Some(path.as_ref().into()), ..self }
    }

    /// Adds a value to fit: `KEY`, or `KEY=LOW:HIGH`.
    pub fn fit(mut self, key: &str) -> Self {
        self.keys.push(key.into());
        self
    }

    /// Starts from the middle of each range, not from the present values.
    pub fn from_scratch(self) -> Self {
        Self { from_scratch: true, ..self }
    }

    /// Skips the fits that leave out a family.
    pub fn quick(self) -> Self {
        Self { is_quick: true, ..self }
    }

    /// Fits the values.
    pub fn run(&self) -> Result<Calibration, Error> {
        self.run_until(|| false)
    }

    /// Ends with [`ErrorKind::Stopped`] soon after `should_stop` says so.
    pub fn run_until(&self, should_stop: impl Fn() -> bool + Sync) -> Result<Calibration, Error> {
        self.prepare()?.run(Path::new(UNSAVED), &should_stop)
    }

    pub(crate) fn prepare(&self) -> Result<Prepared<'_>, Error> {
        let keys =
            self.keys.iter().map(|key| key.parse()).collect::<Result<Vec<_>, String>>().map_err(Error::request)?;
        let parameters = Parameter::choose(&self.profile.0, &keys).map_err(Error::of_work)?;
        let shares = |other: &npusim_hw::Profile| {
            let keys = other.keys();
            parameters.iter().any(|parameter| parameter.is_shared_with(&keys))
        };
        let others = self.is_shared.then_some(&shares as &dyn Fn(&npusim_hw::Profile) -> bool);
        let (cases, sources) = match (&self.file, self.cases.is_empty()) {
            (Some(_), false) => {
                return Err(Error::request("a fit takes a file of cases, or cases one by one, not both"));
            }
            (Some(path), true) => (Cases::open(path).map_err(Error::read)?, Vec::new()),
            (None, true) => (Cases::published(), Vec::new()),
            (None, false) => self.tabulate()?,
        };
        let selection = Selection { profile: Some(&self.profile.0), others, settings: &[], sources: &sources };
        let suite = Suite::load(&cases, self.models.as_deref(), selection).map_err(Error::read)?;
        Ok(Prepared { request: self, parameters, keys, suite })
    }

    /// The cases that were given one by one, as a file would have them; and their models.
    fn tabulate(&self) -> Result<(Cases, Vec<Source>), Error> {
        let (mut table, mut sources) = (String::from("model,args,family,latency_ms\n"), Vec::new());
        for (number, (graph, latency_ms)) in (1..).zip(&self.cases) {
            if graph.0.settings.partition.is_some() {
                return Err(Error::request(format!("{} follows partitions, which a fit cannot", graph.name())));
            }
            let mut source = graph.0.model.open()?.source;
            // Models from bytes may share a name.
            source.name = format!("{number}: {}", graph.name().trim());
            let cells = [&source.name, &graph.0.settings.arguments([]), graph.name()].map(|it| it.replace('"', "\"\""));
            table += &format!("\"{}\",{latency_ms:e}\n", cells.join("\",\""));
            sources.push(source);
        }
        Ok((Cases::parse("the given cases", &table).map_err(Error::read)?, sources))
    }
}

impl Prepared<'_> {
    pub fn warnings(&self) -> Vec<String> {
        let of_file = self.suite.warnings.iter().map(|warning| format!("{}: {warning}", self.suite.name));
        of_file.chain(validate::missing_note(&self.suite)).collect()
    }

    /// The fitted profile's text is for a file at `path`.
    pub fn run(&self, path: &Path, should_stop: &(dyn Fn() -> bool + Sync)) -> Result<Calibration, Error> {
        let Calibrate { profile, from_scratch, is_quick, .. } = self.request;
        let options =
            FitOptions { from_scratch: *from_scratch, skip_leave_one_out: *is_quick, should_stop: Some(should_stop) };
        let fit = calibrate(&profile.0, &self.suite, &self.parameters, options).map_err(Error::of_work)?;
        let (toml, errors, arguments) = (fit.profile_toml(path), fit.errors(), self.arguments());
        let (mut table, mut json) = (Vec::new(), Vec::new());
        let written =
            report::write_table(&fit, &arguments, &mut table).and(report::write_json(&fit, &arguments, &mut json));
        written.map_err(|error| Error::new(ErrorKind::System, error))?;
        let values = fit.values.iter().map(|fitted| FittedValue {
            key: fitted.parameter.key.clone(),
            before: fitted.parameter.present,
            after: fitted.value,
            is_determined: matches!(fitted.verdict, npusim_fit::Verdict::Determined { .. }),
        });
        let fitted = profile.0.extended(&path.to_string_lossy(), &toml).map_err(Error::profile)?;
        Ok(Calibration {
            toml: if profile.0.is_stored() { toml } else { fitted.to_toml() },
            profile: Profile::new(fitted),
            values: values.collect(),
            before_error_pct: errors.before.mean_pct,
            fitted_error_pct: errors.after.mean_pct,
            left_out_error_pct: errors.left_out.map(|errors| errors.mean_pct),
            warnings: self.warnings(),
            table,
            json,
        })
    }

    /// The options that repeat the fit.
    fn arguments(&self) -> String {
        let Calibrate { profile, models, from_scratch, is_quick, is_shared, .. } = self.request;
        let folder = models.iter().map(|folder| ("--models", folder.display().to_string()));
        let other = self.keys.iter().map(|key| ("--fit", key.to_string())).chain(folder).collect();
        let flags = [(from_scratch, " --from-scratch"), (is_shared, " --shared"), (is_quick, " --quick")];
        let flags: String = flags.into_iter().filter_map(|(given, flag)| given.then_some(flag)).collect();
        Settings { other, ..Settings::default() }.arguments([&*profile.0]) + &flags
    }
}

/// As `npusim calibrate` writes it: a table, or JSON.
impl Report for Calibration {
    fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Table => out.write_all(&self.table),
            Format::Json => out.write_all(&self.json),
            _ => Err(format.unsupported("a calibration", "table or json")),
        }
    }
}
