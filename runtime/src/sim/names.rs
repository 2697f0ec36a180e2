//! What a kernel calls its slots, rings and cross-core counters, so that a hazard can use its words.

use catlass_base::text;

use super::isa::{Flag, Memory};

/// Equal slots, one after another.
#[derive(Clone)]
pub(crate) struct NamedSlots {
    pub name: String,
    pub memory: Memory,
    pub offset: usize,
    pub slot_bytes: usize,
    pub stages: usize,
    /// If they are a ring, the first slot's "filled" flag.
    pub filled: Option<Flag>,
}

impl NamedSlots {
    fn slot(&self, index: usize) -> String {
        let name = &self.name;
        if self.stages == 1 { format!("`{name}`") } else { format!("slot {index} of `{name}`") }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Names {
    pub slots: Vec<NamedSlots>,
    pub signals: Vec<(usize, String)>,
}

impl Names {
    /// The slot that a byte lies in. Slots may share bytes, and are then all named.
    pub fn slot(&self, memory: Memory, offset: usize) -> Option<String> {
        let holding = self.slots.iter().filter(|it| it.memory == memory).filter_map(|slots| {
            let index = offset.checked_sub(slots.offset)?.checked_div(slots.slot_bytes)?;
            (index < slots.stages).then(|| slots.slot(index))
        });
        Some(text::list(holding)).filter(|list| !list.is_empty())
    }

    /// As in ``MTE2→MTE1 #1 (slot 1 of `L1_A` is filled)``.
    pub fn flag(&self, flag: Flag) -> String {
        let meaning = self.slots.iter().find_map(|slots| {
            let filled = slots.filled?;
            let index = usize::from(flag.id.checked_sub(filled.id)?);
            let state = match [flag.from, flag.to] {
                pipes if pipes == [filled.from, filled.to] => "filled",
                pipes if pipes == [filled.to, filled.from] => "free",
                _ => return None,
            };
            (index < slots.stages).then(|| format!(" ({} is {state})", slots.slot(index)))
        });
        format!("{flag}{}", meaning.unwrap_or_default())
    }

    /// As in ``cross-core signal #1 (`SLOT_FREE`)``.
    pub fn signal(&self, id: usize) -> String {
        match self.signals.iter().find(|(own, _)| *own == id) {
            Some((_, name)) => format!("cross-core signal #{id} (`{name}`)"),
            None => format!("cross-core signal #{id}"),
        }
    }
}
