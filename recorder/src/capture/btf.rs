//! Looks up offsets, constants and hooks in the running kernel's type information.
//! The format is in the kernel's Documentation/bpf/btf.rst. aya reads it too, but hides members.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use deed_abi::{KernelOffset, Lookup};

use super::CaptureError;

pub(crate) const PATH: &str = "/sys/kernel/btf/vmlinux";

const INT: u32 = 1;
const ARRAY: u32 = 3;
const STRUCT: u32 = 4;
const UNION: u32 = 5;
const ENUM: u32 = 6;
const TYPEDEF: u32 = 8;
const RESTRICT: u32 = 11;
const FUNC: u32 = 12;
const FUNC_PROTO: u32 = 13;
const VAR: u32 = 14;
const DATASEC: u32 = 15;
const DECL_TAG: u32 = 17;
const TYPE_TAG: u32 = 18;
const ENUM64: u32 = 19;

/// The kernel's types.
pub(crate) struct Btf {
    bytes: Vec<u8>,
    strings: usize,
    /// Where each type starts, by its id less one.
    types: Vec<usize>,
}

impl Btf {
    pub(crate) fn read() -> Result<Self, CaptureError> {
        let bytes = std::fs::read(PATH).map_err(CaptureError::NoBtf)?;
        let mut btf = Self {
            bytes,
            strings: 0,
            types: Vec::new(),
        };
        let unreadable =
            || CaptureError::NoBtf(std::io::Error::other("it is in an unknown format"));
        if btf.word(0) & 0xffff != 0xeb9f {
            return Err(unreadable());
        }
        let header = btf.word(4) as usize;
        let mut at = header + btf.word(8) as usize;
        let end = (at + btf.word(12) as usize).min(btf.bytes.len());
        btf.strings = header + btf.word(16) as usize;
        while at < end {
            btf.types.push(at);
            at += 12
                + match btf.kind(at) {
                    INT | VAR | DECL_TAG => 4,
                    ARRAY => 12,
                    ENUM | FUNC_PROTO => 8 * btf.length(at),
                    STRUCT | UNION | DATASEC | ENUM64 => 12 * btf.length(at),
                    0..=ENUM64 => 0,
                    _ => return Err(unreadable()),
                };
        }
        Ok(btf)
    }

    /// The table that the probes take.
    pub(crate) fn offsets(&self) -> Result<Vec<u32>, CaptureError> {
        let path = |lookup: &Lookup| match *lookup {
            Lookup::Offset(path) | Lookup::Optional(path) | Lookup::Constant(path) => path,
        };
        let tops = KernelOffset::LOOKUPS
            .iter()
            .filter_map(|lookup| path(lookup).split('.').next());
        let tops = self.find(&[STRUCT, ENUM], &tops.collect::<Vec<_>>());
        let value = |lookup: &Lookup| {
            let (top, rest) = path(lookup).split_once('.')?;
            let top = *tops.get(top)?;
            match lookup {
                Lookup::Constant(_) => self.constant(top, rest),
                _ => self.offset(top, rest),
            }
        };
        let resolved = |lookup: &Lookup| match (value(lookup), lookup) {
            (Some(value), _) => Ok(value),
            (None, Lookup::Offset(path)) => Err(CaptureError::UnknownLayout(path)),
            (None, _) => Ok(KernelOffset::ABSENT),
        };
        KernelOffset::LOOKUPS.iter().map(resolved).collect()
    }

    /// The ids of `bpf_rdonly_cast`, and of the type that the probes cast every address to.
    pub(crate) fn cast(&self) -> Option<(u32, u32)> {
        let id = |kind, name: &str| {
            let is_it = |at: &usize| self.kind(*at) == kind && self.name(*at) == name.as_bytes();
            Some(self.types.iter().position(is_it)? as u32 + 1)
        };
        id(FUNC, "bpf_rdonly_cast").zip(id(STRUCT, "pt_regs"))
    }

    /// Those of the given tracepoints that the kernel has.
    pub(crate) fn tracepoints(&self, names: &[&str]) -> BTreeSet<String> {
        let type_name = |name: &&str| format!("btf_trace_{name}");
        let wanted: Vec<_> = names.iter().map(type_name).collect();
        let found = self.find(
            &[TYPEDEF],
            &Vec::from_iter(wanted.iter().map(String::as_str)),
        );
        let has = |name: &&str| found.contains_key(&*type_name(name));
        names
            .iter()
            .copied()
            .filter(has)
            .map(String::from)
            .collect()
    }

    /// The names of the parameters of each of these functions that the kernel has.
    pub(crate) fn parameters(&self, functions: &[String]) -> BTreeMap<String, Vec<String>> {
        let found = self.find(
            &[FUNC],
            &Vec::from_iter(functions.iter().map(String::as_str)),
        );
        let parameters = |(function, at): (&str, usize)| {
            let prototype = self.resolve(self.word(at + 8))?;
            let names =
                (0..self.length(prototype)).map(|index| self.name(prototype + 12 + 8 * index));
            let names = names.map(|name| String::from_utf8_lossy(name).into());
            Some((function.into(), names.collect()))
        };
        found.into_iter().filter_map(parameters).collect()
    }

    /// The first type of one of these kinds under each name.
    fn find<'a>(&self, kinds: &[u32], names: &[&'a str]) -> HashMap<&'a str, usize> {
        let mut sorted = names.to_vec();
        sorted.sort_unstable();
        let mut found = HashMap::new();
        for &at in self
            .types
            .iter()
            .filter(|at| kinds.contains(&self.kind(**at)))
        {
            let name = self.name(at);
            if let Ok(index) = sorted.binary_search_by(|wanted| wanted.as_bytes().cmp(name)) {
                found.entry(sorted[index]).or_insert(at);
            }
        }
        found
    }

    fn constant(&self, at: usize, name: &str) -> Option<u32> {
        let mut values = (0..self.length(at)).map(|index| at + 12 + 8 * index);
        values
            .find(|value| self.name(*value) == name.as_bytes())
            .map(|value| self.word(value + 4))
    }

    fn offset(&self, at: usize, path: &str) -> Option<u32> {
        let step = |(offset, at): (u32, Option<usize>), name| {
            let (inner, member) = self.member(at?, name)?;
            Some((offset + inner, member))
        };
        path.split('.')
            .try_fold((0, Some(at)), step)
            .map(|(offset, _)| offset)
    }

    /// A member's offset and type, looking inside nameless structs and unions, and the one that held
    /// `dentry.d_alias` until it lost its name.
    fn member(&self, at: usize, name: &str) -> Option<(u32, Option<usize>)> {
        if ![STRUCT, UNION].contains(&self.kind(at)) {
            return None;
        }
        (0..self.length(at))
            .map(|index| at + 12 + 12 * index)
            .find_map(|member| {
                let offset = (self.word(member + 8) & 0xff_ffff) / 8;
                let member_type = self.resolve(self.word(member + 4));
                match self.name(member) {
                    own if own == name.as_bytes() => Some((offset, member_type)),
                    b"" | b"d_u" => self
                        .member(member_type?, name)
                        .map(|(inner, found)| (offset + inner, found)),
                    _ => None,
                }
            })
    }

    /// The type behind any typedefs and qualifiers.
    fn resolve(&self, id: u32) -> Option<usize> {
        let at = *self.types.get((id as usize).checked_sub(1)?)?;
        match self.kind(at) {
            TYPEDEF..=RESTRICT | TYPE_TAG => self.resolve(self.word(at + 8)),
            _ => Some(at),
        }
    }

    fn word(&self, at: usize) -> u32 {
        let bytes = self.bytes.get(at..).and_then(<[u8]>::first_chunk);
        bytes.map_or(0, |bytes| u32::from_ne_bytes(*bytes))
    }

    fn kind(&self, at: usize) -> u32 {
        self.word(at + 4) >> 24 & 0x1f
    }

    fn length(&self, at: usize) -> usize {
        (self.word(at + 4) & 0xffff) as usize
    }

    fn name(&self, at: usize) -> &[u8] {
        let rest = self
            .bytes
            .get(self.strings + self.word(at) as usize..)
            .unwrap_or_default();
        std::ffi::CStr::from_bytes_until_nul(rest).map_or(b"", |name| name.to_bytes())
    }
}
