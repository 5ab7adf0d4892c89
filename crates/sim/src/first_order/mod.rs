//! Energy, power and area by part, and how far each may be off.

mod activity;
mod pricing;

use npusim_hw::Rates;

pub use activity::Activity;
pub use pricing::{Frame, Pricing};

/// What to say wherever energy or area is shown without its range.
pub const FIRST_ORDER: &str = "Energy and area are first-order: they rank designs. A real chip's energy may differ by a \
    factor of three and its area by two, unless its power was measured.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Part {
    Arithmetic,
    Vector,
    /// The memories inside an engine.
    Local,
    Memory,
    Link,
    /// Accesses to a store.
    External,
    /// The way to external memory: its area, and what it draws at all times.
    Interface,
    Base,
    /// Of the MAC units, busy or idle.
    Clock,
    Leakage,
    /// What the other parts leave of a measured power.
    Board,
}

impl Part {
    /// The factor by which its energy may be off, either way.
    fn energy_doubt(self) -> f64 {
        match self {
            // The spread among one board's entries in MLPerf Tiny, at two supplies.
            Self::Board => 1.3,
            // Between the sources for one kind of DRAM.
            Self::External => 2.0,
            // For the usual low-leakage cells. Fast ones need a value of their own.
            Self::Leakage => 10.0,
            // Between the sources for scaling from one node to another.
            _ => 3.0,
        }
    }
}

/// NVDLA's buffer is about this much larger than CACTI's.
const AREA_DOUBT: f64 = 2.0;

/// An amount times its price.
#[derive(Clone, Debug, PartialEq)]
pub struct Term<Name = String> {
    pub part: Part,
    /// Of the memory, link or engine; empty for a part that there is one of.
    pub name: Name,
    pub amount: f64,
    pub unit: &'static str,
    pub price: f64,
}

impl<Name> Term<Name> {
    pub fn value(&self) -> f64 {
        self.amount * self.price
    }
}

impl Term {
    /// Such as `arithmetic` or `memory.sram`.
    pub fn label(&self) -> String {
        if self.name.is_empty() { self.part.to_string() } else { format!("{}.{}", self.part, self.name) }
    }
}

/// A figure, with the terms that add up to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Breakdown {
    pub total: f64,
    /// With every part at the low end of its doubt, and at the high end.
    pub range: [f64; 2],
    pub terms: Vec<Term>,
}

impl Breakdown {
    fn new(total: f64, terms: Vec<Term<&str>>, doubt: fn(Part) -> f64) -> Self {
        let range = [-1, 1].map(|side| terms.iter().map(|term| term.value() * doubt(term.part).powi(side)).sum());
        let owned = |Term { part, name, amount, unit, price }: Term<&str>| Term {
            part,
            name: name.into(),
            amount,
            unit,
            price,
        };
        Self { total, range, terms: terms.into_iter().filter(|term| term.value() > 0.0).map(owned).collect() }
    }

    /// Each label with its sum, the largest first.
    pub fn parts(&self) -> Vec<(String, f64)> {
        let mut parts: Vec<(String, f64)> = Vec::new();
        for (label, value) in self.terms.iter().map(|term| (term.label(), term.value())) {
            match parts.iter_mut().find(|(known, _)| *known == label) {
                Some((_, sum)) => *sum += value,
                None => parts.push((label, value)),
            }
        }
        parts.sort_by(|a, b| b.1.total_cmp(&a.1));
        parts
    }
}

/// Each is `None` on a chip without prices for it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FirstOrder {
    /// Of one frame, when frames follow each other as fast as they can.
    pub energy_mj: Option<Breakdown>,
    pub power_w: Option<Breakdown>,
    pub area_mm2: Option<Breakdown>,
}

impl FirstOrder {
    pub fn of(pricing: &Pricing<'_>, rates: &Rates, frame: Frame<'_>) -> Self {
        let (mut energy, mut area) = (Vec::new(), Vec::new());
        let energy_mj = pricing.energy_mj(rates, frame, |term| energy.push(term));
        let area_mm2 = pricing.area_mm2(rates, |term| area.push(term));
        let power = energy.iter().map(|term| Term { price: frame.watts(term.price), ..*term }).collect();
        Self {
            power_w: energy_mj.map(|mj| Breakdown::new(frame.watts(mj), power, Part::energy_doubt)),
            energy_mj: energy_mj.map(|mj| Breakdown::new(mj, energy, Part::energy_doubt)),
            area_mm2: area_mm2.map(|mm2| Breakdown::new(mm2, area, |_| AREA_DOUBT)),
        }
    }
}

impl Frame<'_> {
    /// The power of spending this in each frame.
    pub fn watts(&self, mj: f64) -> f64 {
        mj * 1e3 / self.interval_us
    }
}
