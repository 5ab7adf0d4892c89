//! Clocks and bandwidths: all that turns a program's cycles and bytes into time.

use strum::{Display, EnumIter};

use crate::{Chip, DmaChannel};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Channel {
    Rdma,
    Wdma,
    Getw,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChannelRate {
    /// Infinite for a channel that the profile leaves out.
    pub gb_per_s: f64,
    pub startup_us: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates {
    pub clock_mhz: f64,
    /// `None` where the host runs on `clock_mhz`.
    pub host_clock_mhz: Option<f64>,
    /// Indexed by [`Channel`].
    pub channels: [ChannelRate; 3],
    pub bus_gb_per_s: Option<f64>,
    /// What the columns of a tile array carry to and from external memory together.
    pub columns_bytes_per_cycle: Option<f64>,
    pub dispatch_us: f64,
    pub link_gb_per_s: Option<f64>,
    pub extra_ms: f64,
}

/// A profile key that changes only [`Rates`], so that a scheduled program stays valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RateKey {
    Clock,
    HostClock,
    Bandwidth(Channel),
    Startup(Channel),
    Bus,
    Dispatch,
    Link,
    Extra,
}

impl RateKey {
    pub fn of(key: &str) -> Option<Self> {
        let channel = |name| match name {
            "rdma" => Some(Channel::Rdma),
            "wdma" => Some(Channel::Wdma),
            "getw" => Some(Channel::Getw),
            _ => None,
        };
        Some(match key.split('.').collect::<Vec<_>>()[..] {
            ["clock_mhz"] => Self::Clock,
            ["host", "clock_mhz"] => Self::HostClock,
            ["dma", "bus", "gb_per_s"] => Self::Bus,
            ["dma", name, "gb_per_s"] => Self::Bandwidth(channel(name)?),
            ["dma", name, "startup_us"] => Self::Startup(channel(name)?),
            ["array", "dispatch_us"] => Self::Dispatch,
            ["host", "link_gb_per_s"] => Self::Link,
            ["host", "extra_ms"] => Self::Extra,
            _ => return None,
        })
    }
}

impl Rates {
    pub fn of(chip: &Chip) -> Self {
        let rate = |channel: &Option<DmaChannel>| match channel {
            Some(channel) => ChannelRate { gb_per_s: channel.gb_per_s, startup_us: channel.startup_us },
            None => ChannelRate { gb_per_s: f64::INFINITY, startup_us: 0.0 },
        };
        Self {
            clock_mhz: chip.clock_mhz,
            host_clock_mhz: chip.host.clock_mhz,
            channels: [&chip.dma.rdma, &chip.dma.wdma, &chip.dma.getw].map(rate),
            bus_gb_per_s: chip.dma.bus.as_ref().map(|bus| bus.gb_per_s),
            columns_bytes_per_cycle: (chip.array.as_ref())
                .and_then(|array| Some(array.cols as f64 * array.cores.as_ref()?.stream_bytes_per_cycle)),
            dispatch_us: chip.array.as_ref().map_or(0.0, |array| array.dispatch_us),
            link_gb_per_s: chip.host.link_gb_per_s,
            extra_ms: chip.host.extra_ms,
        }
    }

    /// Sets one rate without validation; the caller has tried the value on a profile.
    pub fn set(&mut self, key: RateKey, value: f64) {
        match key {
            RateKey::Clock => self.clock_mhz = value,
            RateKey::HostClock => self.host_clock_mhz = Some(value),
            RateKey::Bandwidth(channel) => self.channels[channel as usize].gb_per_s = value,
            RateKey::Startup(channel) => self.channels[channel as usize].startup_us = value,
            RateKey::Bus => self.bus_gb_per_s = Some(value),
            RateKey::Dispatch => self.dispatch_us = value,
            RateKey::Link => self.link_gb_per_s = Some(value),
            RateKey::Extra => self.extra_ms = value,
        }
    }

    /// A channel is no faster than what it shares with the others.
    pub fn channel(&self, channel: Channel) -> ChannelRate {
        let own = self.channels[channel as usize];
        ChannelRate { gb_per_s: self.shared_gb_per_s().map_or(own.gb_per_s, |shared| shared.min(own.gb_per_s)), ..own }
    }

    /// The limit on all channels together: the bus, or the array's columns if they carry less.
    pub fn shared_gb_per_s(&self) -> Option<f64> {
        let columns_gb_per_s = self.columns_bytes_per_cycle.map(|bytes| bytes * self.clock_mhz / 1e3);
        self.bus_gb_per_s.into_iter().chain(columns_gb_per_s).reduce(f64::min)
    }

    pub fn host_mhz(&self) -> f64 {
        self.host_clock_mhz.unwrap_or(self.clock_mhz)
    }
}
