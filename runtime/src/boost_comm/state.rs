//! Values that operators and frameworks share by name.

use std::any::{Any, TypeId, type_name};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use catlass_base::{Error, Result};

use super::BlockPool;

/// The `f32` that mixed-precision training multiplies its loss by.
pub const AMP_LOSS_SCALE: &str = "amp_loss_scale";

/// The [`BlockPool`] that holds a model's keys and values.
pub const KV_CACHE_BLOCK_POOL: &str = "kv_cache_block_pool";

#[derive(Clone)]
struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    type_name: &'static str,
}

impl Entry {
    fn new<T: Send + Sync + 'static>(value: Arc<T>) -> Self {
        Self { value, type_name: type_name::<T>() }
    }

    fn get<T: Send + Sync + 'static>(&self, name: &str) -> Result<Arc<T>> {
        self.value
            .clone()
            .downcast()
            .map_err(|_| Error::wrong_type(name, self.type_name, type_name::<T>()))
    }
}

/// Typed values by name. Clones share them, between threads too. A name keeps its type until it is
/// removed: reading or writing it as another is an error.
///
/// ```
/// use catlass_runtime::boost_comm::{AMP_LOSS_SCALE, State};
///
/// let state = State::new();
/// state.set(AMP_LOSS_SCALE, 1024.0_f32)?;
/// state.update(AMP_LOSS_SCALE, |scale: &f32| scale / 2.0)?;
/// assert_eq!(*state.get::<f32>(AMP_LOSS_SCALE)?, 512.0);
/// assert!(state.get::<f64>(AMP_LOSS_SCALE).is_err());
/// # Ok::<(), catlass_runtime::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct State(Arc<Mutex<BTreeMap<String, Entry>>>);

impl State {
    /// No values.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds or replaces a value. Whoever has the old one keeps that.
    pub fn set<T: Send + Sync + 'static>(&self, name: &str, value: T) -> Result<()> {
        let reserved = [
            (AMP_LOSS_SCALE, TypeId::of::<f32>(), type_name::<f32>()),
            (KV_CACHE_BLOCK_POOL, TypeId::of::<BlockPool>(), type_name::<BlockPool>()),
        ];
        if let Some((.., holds)) =
            reserved.iter().find(|it| it.0 == name && it.1 != TypeId::of::<T>())
        {
            return Err(Error::wrong_type(name, holds, type_name::<T>()));
        }
        let mut entries = self.entries();
        // The old value is dropped after the lock, since that may do anything.
        let old = entries.get(name).map(|old| old.get::<T>(name)).transpose();
        if old.is_ok() {
            entries.insert(name.to_owned(), Entry::new(Arc::new(value)));
        }
        drop(entries);
        old.map(drop)
    }

    /// The value as it is now.
    pub fn get<T: Send + Sync + 'static>(&self, name: &str) -> Result<Arc<T>> {
        let entries = self.entries();
        entries.get(name).ok_or_else(|| Error::unknown("state", name, entries.keys()))?.get(name)
    }

    /// Replaces a value by a function of it, and gives the new one. If another thread is quicker,
    /// `change` is called again.
    pub fn update<T: Send + Sync + 'static>(
        &self,
        name: &str,
        change: impl Fn(&T) -> T,
    ) -> Result<Arc<T>> {
        loop {
            let old = self.get::<T>(name)?;
            let new = Arc::new(change(&old));
            if let Some(entry) = self.entries().get_mut(name)
                && std::ptr::addr_eq(Arc::as_ptr(&entry.value), Arc::as_ptr(&old))
            {
                *entry = Entry::new(new.clone());
                return Ok(new);
            }
        }
    }

    /// Removes a value, and says whether there was one.
    pub fn remove(&self, name: &str) -> bool {
        let old = self.entries().remove(name);
        old.is_some()
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<String, Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let entries = self.entries();
        f.debug_map().entries(entries.iter().map(|(name, entry)| (name, entry.type_name))).finish()
    }
}
