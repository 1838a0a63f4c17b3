//! The source addresses that an agent's users take in turn.

use std::fmt;
use std::net::Ipv4Addr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Invalid, written_as_text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IpSwitching {
    pub interface: String,
    pub range: IpRange,
    pub mask: Ipv4Addr,
}

impl IpSwitching {
    pub fn new(interface: String, range: IpRange, mask: Ipv4Addr) -> Result<Self, Invalid> {
        let odd = |letter: char| letter.is_whitespace() || letter.is_control() || letter == '/';
        if !(1..16).contains(&interface.len()) || interface.contains(odd) {
            let problem = format!("{interface:?} is not the name of an interface");
            let advice = "use one that `ip link` lists, such as eth0";
            return Err(Invalid::new(problem, advice));
        }
        let bits = mask.to_bits();
        if bits == 0 || bits.leading_ones() + bits.trailing_zeros() < 32 {
            let advice = "write it like 255.255.255.0";
            return Err(Invalid::new(format!("{mask} is not a mask"), advice));
        }
        let is_edge = |address: &Ipv4Addr| [0, !bits].contains(&(address.to_bits() & !bits));
        if bits.leading_ones() < 31
            && let Some(edge) = range.addresses().find(is_edge)
        {
            let problem = format!("under the mask {mask}, {edge} stands for a whole network");
            return Err(Invalid::new(problem, "leave it out of the range"));
        }
        Ok(Self {
            interface,
            range,
            mask,
        })
    }
}

impl fmt::Display for IpSwitching {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (range, interface) = (self.range, &self.interface);
        write!(f, "{range} on {interface}, mask {}", self.mask)
    }
}

/// A range of addresses, such as `192.168.0.10-15`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IpRange {
    first: Ipv4Addr,
    last: u8,
}

impl IpRange {
    pub fn addresses(self) -> impl Iterator<Item = Ipv4Addr> {
        let [a, b, c, first] = self.first.octets();
        (first..=self.last).map(move |last| Ipv4Addr::new(a, b, c, last))
    }
}

impl FromStr for IpRange {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let read = || {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let (first, last): (Ipv4Addr, _) = (first.trim().parse().ok()?, last.trim());
            let [a, b, c, number] = first.octets();
            let network = format!("{a}.{b}.{c}.");
            let last = last.strip_prefix(&network).unwrap_or(last).parse().ok()?;
            (number <= last && (1..224).contains(&a)).then_some(Self { first, last })
        };
        read().ok_or_else(|| {
            let advice = "give the first address and the last number, as in 192.168.0.10-15";
            Invalid::new(format!("`{text}` is not a range of addresses"), advice)
        })
    }
}

impl fmt::Display for IpRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.first, self.last)
    }
}

written_as_text!(IpRange, "a range of addresses, such as \"192.168.0.10-15\"");
