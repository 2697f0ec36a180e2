//! Every kernel that a program knows, and the routes that have been worked out among them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use catlass_base::{Error, Result};
use quick_cache::Equivalent;
use quick_cache::sync::Cache;

use super::router::Router;
use super::{
    Choice, Context, Descriptor, Kernel, Library, Operation, Options, Plan, Request, Route,
    Selection, Signature,
};

/// A few megabytes, and more than a large model has layers of different shapes.
const CACHED_ROUTES: usize = 4096;

/// For each operator, its kernels. They are sorted, so that the order of registration never shows.
#[derive(Clone, Default)]
pub(super) struct Operators(BTreeMap<&'static str, Arc<Vec<Arc<Descriptor>>>>);

impl Operators {
    /// Never empty.
    pub fn kernels(&self, operator: &str) -> Result<&[Arc<Descriptor>]> {
        let found = self.0.get(operator).map(|kernels| &kernels[..]);
        found.ok_or_else(|| Error::unknown("operator", operator, self.0.keys()))
    }

    /// Libraries may infer differently, which registration cannot see. The highest priority has the say.
    pub fn signature(&self, operator: &str) -> Result<&Signature> {
        let first = self.kernels(operator)?.iter().min_by_key(|kernel| Reverse(kernel.priority));
        Ok(&first.expect("an operator has a kernel").signature)
    }

    pub fn to_registry(&self) -> Registry {
        let snapshot = Snapshot { operators: self.clone(), routes: OnceLock::new() };
        Registry(Arc::new(ArcSwap::from_pointee(snapshot)))
    }

    fn all(&self) -> impl Iterator<Item = &Arc<Descriptor>> {
        self.0.values().flat_map(|kernels| kernels.iter())
    }

    fn add(&mut self, new: &Arc<Descriptor>) -> Result<()> {
        let Descriptor { library, signature, .. } = &**new;
        let kernels = Arc::make_mut(self.0.entry(signature.name()).or_default());
        if let Some(old) = kernels.first().filter(|old| old.signature.differs_from(signature)) {
            return Err(Error::Registration(format!(
                "library `{library}` declares {signature:#}, but `{}` has registered {:#}",
                old.library, old.signature
            )));
        }
        match kernels.binary_search_by_key(&new.identity(), |old| old.identity()) {
            Ok(_) => Err(Error::Registration(format!("{new} is registered twice as {signature}"))),
            Err(place) => {
                kernels.insert(place, new.clone());
                Ok(())
            }
        }
    }

    fn remove(&mut self, goes: impl Fn(&Descriptor) -> bool) {
        for kernels in self.0.values_mut().filter(|kernels| kernels.iter().any(|it| goes(it))) {
            Arc::make_mut(kernels).retain(|kernel| !goes(kernel));
        }
        self.0.retain(|_, kernels| !kernels.is_empty());
    }
}

/// It never changes, so no lock is held while a kernel is asked, and no cached route goes stale.
#[derive(Default)]
struct Snapshot {
    operators: Operators,
    routes: OnceLock<Cache<(&'static str, Request, Selection), Choice>>,
}

/// A key of the cache, borrowed.
#[derive(Hash)]
struct Question<'a>(&'a str, &'a Request, &'a Selection);

impl Equivalent<(&'static str, Request, Selection)> for Question<'_> {
    fn equivalent(&self, (operator, request, selection): &(&str, Request, Selection)) -> bool {
        (self.0, self.1, self.2) == (operator, request, selection)
    }
}

/// The operator libraries of a program. Clones share them, and any thread may register while others
/// route. What is registered serves the very next request, of existing [`Operation`]s too.
#[derive(Clone, Default)]
pub struct Registry(Arc<ArcSwap<Snapshot>>);

/// Methods for operator libraries. If one returns an error, it has changed nothing.
impl Registry {
    /// An empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a library's kernels. It may come in several parts and in several versions, but each kernel
    /// of each version only once.
    pub fn register_op_library(&self, library: Library) -> Result<()> {
        self.change(|operators| library.kernels.iter().try_for_each(|new| operators.add(new)))
    }

    /// Adds variants of one kind, such as generated kernels, to a version of a library.
    pub fn register_op_library_variants(
        &self,
        library: &str,
        version: &str,
        variants: impl IntoIterator<Item = impl Kernel + 'static>,
    ) -> Result<()> {
        self.register_op_library(Library::new(library, version)?.with_all(variants))
    }

    /// Adds every kernel of another registry.
    pub fn extend(&self, other: &Self) -> Result<()> {
        let kernels = other.descriptors();
        self.change(|operators| kernels.iter().try_for_each(|new| operators.add(new)))
    }

    /// Adds another registry's kernels. Each replaces any kernel with the same name and operator,
    /// in any version of its library.
    pub fn shadow(&self, other: &Self) -> Result<()> {
        let kernels = other.descriptors();
        let places =
            BTreeSet::from_iter(kernels.iter().map(|new| (new.signature.name(), new.variant())));
        self.change(|operators| {
            operators.remove(|old| places.contains(&(old.signature.name(), old.variant())));
            kernels.iter().try_for_each(|new| operators.add(new))
        })
    }

    /// Removes one version of a library, or all of them. [`Plan`]s keep their kernels.
    pub fn unregister(&self, library: &str, version: Option<&str>) -> Result<()> {
        let goes =
            |it: &Descriptor| it.library == library && version.is_none_or(|v| it.version == v);
        self.change(|operators| {
            if !operators.all().any(|kernel| goes(kernel)) {
                let name = |library, version: Option<&str>| match version {
                    Some(version) => format!("{library} {version}"),
                    None => String::from(library),
                };
                let known = operators.all().map(|it| name(&*it.library, Some(&it.version)));
                let known = BTreeSet::from_iter(known);
                return Err(Error::unknown("library", &name(library, version), known));
            }
            operators.remove(goes);
            Ok(())
        })
    }

    fn change(&self, edit: impl Fn(&mut Operators) -> Result<()>) -> Result<()> {
        loop {
            let old = self.0.load_full();
            let mut operators = old.operators.clone();
            edit(&mut operators)?;
            let new = Arc::new(Snapshot { operators, routes: OnceLock::new() });
            if Arc::ptr_eq(&self.0.compare_and_swap(&old, new), &old) {
                return Ok(());
            }
        }
    }
}

/// For consumers.
impl Registry {
    /// A handle on an operator. It has no shapes yet, so it routes when it is called.
    /// [`Context::get_operation`] gives one that shares state with others.
    pub fn get_operation(&self, name: &str) -> Result<Operation> {
        Context::new(self).get_operation(name)
    }

    /// A handle to an operator, with a selection and options. Both are checked immediately.
    pub fn create_operation(
        &self,
        name: &str,
        selection: Selection,
        options: Options,
    ) -> Result<Operation> {
        Context::new(self).create_operation(name, selection, options)
    }

    /// Every kernel, by operator, library, name and version.
    pub fn descriptors(&self) -> Vec<Arc<Descriptor>> {
        self.0.load().operators.all().cloned().collect()
    }

    /// What an operator takes.
    pub fn signature(&self, operator: &str) -> Result<Signature> {
        self.0.load().operators.signature(operator).copied()
    }

    /// The calls that have [fallen back](Descriptor::fallbacks) to the kernels here.
    pub fn fallbacks(&self) -> u64 {
        self.0.load().operators.all().map(|kernel| kernel.fallbacks()).sum()
    }

    /// The kernel that serves a request. Asked again, this is one look-up and allocates nothing.
    pub fn choose(
        &self,
        operator: &str,
        request: &Request,
        selection: &Selection,
    ) -> Result<Choice> {
        let snapshot = self.0.load();
        let routes = snapshot.routes.get_or_init(|| Cache::new(CACHED_ROUTES));
        if let Some(choice) = routes.get(&Question(operator, request, selection)) {
            return Ok(choice);
        }
        let choice = Router::new(&snapshot.operators, operator, request, selection)?.choose()?;
        let key = (choice.kernel().signature.name(), request.clone(), selection.clone());
        routes.insert(key, choice.clone());
        Ok(choice)
    }

    /// Ranks all of an operator's kernels for a request, with reasons and without the cache.
    pub fn route(&self, operator: &str, request: &Request, selection: &Selection) -> Result<Route> {
        Ok(Router::new(&self.0.load().operators, operator, request, selection)?.explain())
    }

    /// Routes and tiles a request, without tensors or a device.
    pub fn plan(&self, operator: &str, request: &Request, selection: &Selection) -> Result<Plan> {
        Context::new(self).plan(operator, request, selection)
    }

    pub(super) fn check(&self, operator: &str, selection: &Selection) -> Result<()> {
        selection.filter(self.0.load().operators.kernels(operator)?).map(drop)
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.descriptors()).finish()
    }
}
