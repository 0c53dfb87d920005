//! Splits a record from the ring into its head, call and parts.

use bytemuck::Pod;
use deed_abi::{CallBody, Form, Head, Hook, Part, Role};

/// Takes a value from the front of `bytes`.
pub(super) fn take<T: Pod>(bytes: &mut &[u8]) -> Option<T> {
    bytes
        .split_off(..size_of::<T>())
        .map(bytemuck::pod_read_unaligned)
}

pub(super) struct Record<'a> {
    pub(super) hook: Hook,
    pub(super) head: Head,
    /// Zeros unless the hook is [`Hook::Call`].
    pub(super) call: CallBody,
    parts: &'a [u8],
}

#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub(super) form: Form,
    pub(super) part: Part,
    pub(super) bytes: &'a [u8],
}

impl<'a> Piece<'a> {
    /// Its bytes, if they could all be read.
    pub(super) fn whole(&self) -> Option<&'a [u8]> {
        (self.part.cut == 0).then_some(self.bytes)
    }

    /// Its string, without the zero byte.
    pub(super) fn string(&self) -> Option<&'a [u8]> {
        self.whole()?.strip_suffix(&[0])
    }
}

impl<'a> Record<'a> {
    pub(super) fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        let head: Head = take(&mut bytes)?;
        let hook = Hook::from_code(head.hook)?;
        let call = if hook == Hook::Call {
            take(&mut bytes)?
        } else {
            CallBody::default()
        };
        Some(Self {
            hook,
            head,
            call,
            parts: bytes,
        })
    }

    /// The parts that have a role, in order.
    pub(super) fn pieces(&self, role: Role) -> impl Iterator<Item = Piece<'a>> + use<'a> {
        let mut rest = self.parts;
        let all = std::iter::from_fn(move || {
            let part: Part = take(&mut rest)?;
            let length = usize::from(part.length);
            let bytes = rest.get(..length)?;
            rest = rest.get(length.next_multiple_of(8)..).unwrap_or_default();
            Some(Piece {
                form: Form::from_code(part.form)?,
                part,
                bytes,
            })
        });
        all.filter(move |piece| piece.part.role == role as u8)
    }

    /// What an argument pointed to, beside the operands.
    pub(super) fn extra(&self) -> Option<Piece<'a>> {
        self.pieces(Role::Extra).next()
    }
}
