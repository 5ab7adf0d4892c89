//! Clocks and bandwidths: all that turns a program's cycles and bytes into time.

use std::hash::{Hash, Hasher};

use crate::tree::MAX_NUMBER;
use crate::validate::MIN_RATE;
use crate::{Chip, LinkSet, MAX_LINKS};

/// A compiler plans with each rate rounded to this many binary digits after its first: eight steps in a doubling.
const PLANNING_BITS: u32 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct LinkRate {
    /// Infinite where the profile gives the other.
    gb_per_s: f64,
    bytes_per_cycle: f64,
    startup_us: f64,
    /// Infinite without a limit on requests.
    in_flight_bytes: f64,
    crosses_edge: bool,
}

/// Only a profile gives these out. A [`Chip`] does not, so whatever is given a chip alone cannot depend on them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates {
    pub clock_mhz: f64,
    /// `None` where the host runs on `clock_mhz`.
    pub host_clock_mhz: Option<f64>,
    pub dispatch_us: f64,
    pub link_gb_per_s: Option<f64>,
    pub extra_ms: f64,
    links: [LinkRate; MAX_LINKS],
    link_count: usize,
    planning_bytes_per_cycle: Option<f64>,
}

/// A profile key that changes only [`Rates`]. A link goes by its place in the hierarchy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RateKey {
    Clock,
    HostClock,
    Bandwidth(usize),
    Width(usize),
    Startup(usize),
    Dispatch,
    Link,
    Extra,
}

impl RateKey {
    pub fn of(chip: &Chip, key: &str) -> Option<Self> {
        Self::parse(key, |name| chip.hierarchy.links.iter().position(|link| link.name == name))
    }

    /// Whether a key is a rate on any chip that has it.
    pub fn is_rate(key: &str) -> bool {
        Self::parse(key, |_| Some(0)).is_some()
    }

    /// Whether validation would take a value for a key that is a rate.
    pub fn admits(key: &str, value: f64) -> bool {
        let is_delay = matches!(Self::parse(key, |_| Some(0)), Some(Self::Startup(_) | Self::Dispatch | Self::Extra));
        (if is_delay { 0.0 } else { MIN_RATE }..=MAX_NUMBER).contains(&value)
    }

    fn parse(key: &str, link: impl Fn(&str) -> Option<usize>) -> Option<Self> {
        Some(match key.split('.').collect::<Vec<_>>()[..] {
            ["clock_mhz"] => Self::Clock,
            ["host", "clock_mhz"] => Self::HostClock,
            ["dma", name, "gb_per_s"] => Self::Bandwidth(link(name)?),
            ["dma", name, "bytes_per_cycle"] => Self::Width(link(name)?),
            ["dma", name, "startup_us"] => Self::Startup(link(name)?),
            ["array", "dispatch_us"] => Self::Dispatch,
            ["host", "link_gb_per_s"] => Self::Link,
            ["host", "extra_ms"] => Self::Extra,
            _ => return None,
        })
    }
}

impl Rates {
    pub(crate) fn of(chip: &Chip) -> Self {
        let unlimited = LinkRate {
            gb_per_s: f64::INFINITY,
            bytes_per_cycle: f64::INFINITY,
            startup_us: 0.0,
            in_flight_bytes: f64::INFINITY,
            crosses_edge: true,
        };
        let hierarchy = &chip.hierarchy;
        let named = chip.dma.values().zip(&hierarchy.links).map(|(spec, link)| LinkRate {
            gb_per_s: spec.gb_per_s.unwrap_or(f64::INFINITY),
            bytes_per_cycle: spec.bytes_per_cycle.unwrap_or(f64::INFINITY),
            startup_us: spec.startup_us,
            in_flight_bytes: spec.requests.map_or(f64::INFINITY, |requests| requests as f64 * spec.burst_bytes),
            crosses_edge: hierarchy.crosses_edge(link),
        });
        let columns = chip.array.iter().filter_map(|array| {
            Some(LinkRate {
                bytes_per_cycle: array.cols as f64 * array.cores.as_ref()?.stream_bytes_per_cycle,
                ..unlimited
            })
        });
        let mut links = [unlimited; MAX_LINKS];
        links.iter_mut().zip(named.chain(columns)).for_each(|(slot, link)| *slot = link);
        Self {
            clock_mhz: chip.clock_mhz,
            host_clock_mhz: chip.host.clock_mhz,
            dispatch_us: chip.array.as_ref().map_or(0.0, |array| array.dispatch_us),
            link_gb_per_s: chip.host.link_gb_per_s,
            extra_ms: chip.host.extra_ms,
            links,
            link_count: hierarchy.links.len(),
            planning_bytes_per_cycle: chip.compiler.tiling.as_ref().and_then(|tiling| tiling.planning_bytes_per_cycle),
        }
    }

    /// Sets one rate without validation; the caller has tried the value on a profile.
    pub fn set(&mut self, key: RateKey, value: f64) {
        match key {
            RateKey::Clock => self.clock_mhz = value,
            RateKey::HostClock => self.host_clock_mhz = Some(value),
            RateKey::Bandwidth(link) => self.links[link].gb_per_s = value,
            RateKey::Width(link) => self.links[link].bytes_per_cycle = value,
            RateKey::Startup(link) => self.links[link].startup_us = value,
            RateKey::Dispatch => self.dispatch_us = value,
            RateKey::Link => self.link_gb_per_s = Some(value),
            RateKey::Extra => self.extra_ms = value,
        }
    }

    /// What a link sustains: the least of its bandwidth, its width, and what its requests in flight allow.
    pub fn gb_per_s(&self, link: usize) -> f64 {
        let LinkRate { gb_per_s, bytes_per_cycle, startup_us, in_flight_bytes, .. } = self.links[link];
        gb_per_s.min(bytes_per_cycle * self.clock_mhz / 1e3).min(in_flight_bytes / startup_us / 1e3)
    }

    /// A route is as fast as its slowest link. Infinite without any.
    pub fn route_gb_per_s(&self, links: LinkSet) -> f64 {
        links.iter().map(|link| self.gb_per_s(link)).fold(f64::INFINITY, f64::min)
    }

    /// What [`crate::Hierarchy::edge_links`] can carry at once: no more than a bus that they share.
    pub fn edge_gb_per_s(&self, [bus, others]: [LinkSet; 2]) -> f64 {
        let together: f64 = others.iter().map(|link| self.gb_per_s(link)).sum();
        match (bus.is_empty(), others.is_empty()) {
            (true, _) => together,
            (false, true) => self.route_gb_per_s(bus),
            (false, false) => self.route_gb_per_s(bus).min(together),
        }
    }

    pub fn route_startup_us(&self, links: LinkSet) -> f64 {
        links.iter().map(|link| self.links[link].startup_us).fold(0.0, f64::max)
    }

    pub fn host_mhz(&self) -> f64 {
        self.host_clock_mhz.unwrap_or(self.clock_mhz)
    }

    pub fn pace(&self) -> Pace {
        let mut links = [LinkPace::default(); MAX_LINKS];
        for (link, pace) in links[..self.link_count].iter_mut().enumerate() {
            *pace = LinkPace { us_per_byte: 1e-3 / self.gb_per_s(link), startup_us: self.links[link].startup_us };
        }
        Pace {
            cycle_us: 1.0 / self.clock_mhz,
            host_cycle_us: 1.0 / self.host_mhz(),
            dispatch_us: self.dispatch_us,
            links,
            link_count: self.link_count,
        }
    }

    /// What a compiler assumes. Designs whose rates round alike share one program.
    pub fn planning(&self) -> Planning {
        // A dispatch costs the same in every mapping.
        let mut rounded = Self { dispatch_us: 0.0, clock_mhz: round_for_planning(self.clock_mhz), ..*self };
        rounded.host_clock_mhz = Some(round_for_planning(self.host_mhz()));
        for link in &mut rounded.links[..self.link_count] {
            match self.planning_bytes_per_cycle.filter(|_| link.crosses_edge) {
                Some(fixed) => (link.gb_per_s, link.bytes_per_cycle) = (f64::INFINITY, fixed),
                None => {
                    link.gb_per_s = round_for_planning(link.gb_per_s);
                    link.bytes_per_cycle = round_for_planning(link.bytes_per_cycle);
                }
            }
            link.startup_us = round_for_planning(link.startup_us);
        }
        Planning(rounded.pace())
    }
}

/// Rounds the mantissa. Zero and infinity stay as they are.
fn round_for_planning(value: f64) -> f64 {
    let dropped = f64::MANTISSA_DIGITS - 1 - PLANNING_BITS;
    f64::from_bits((value.to_bits() + (1 << (dropped - 1))) >> dropped << dropped)
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LinkPace {
    pub us_per_byte: f64,
    pub startup_us: f64,
}

/// Rates as the time that each unit of work takes, which is how the timeline uses them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    pub cycle_us: f64,
    pub host_cycle_us: f64,
    pub dispatch_us: f64,
    pub links: [LinkPace; MAX_LINKS],
    link_count: usize,
}

/// The rounded pace that a compiler weighs its choices at: all that the scheduler knows of time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Planning(Pace);

impl Planning {
    pub fn pace(&self) -> &Pace {
        &self.0
    }
}

// Validation leaves no rate that is not a number.
impl Eq for Planning {}

impl Hash for Planning {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let links = self.0.links[..self.0.link_count].iter().flat_map(|link| [link.us_per_byte, link.startup_us]);
        links.chain([self.0.cycle_us, self.0.host_cycle_us]).for_each(|value| value.to_bits().hash(state));
    }
}
