//! Attaches a kernel's programs to a launch, and runs them on a [`Core`].

use std::any::Any;
use std::sync::Arc;

use catlass_base::Soc;

use super::Core;
use crate::sim::launch::{Launch, Programs};
use crate::sim::stream::Issuer;

type Program = Arc<dyn Fn(&mut Core) + Send + Sync>;

#[derive(Clone, Default)]
struct CorePrograms {
    cube: Option<Program>,
    vector: Option<Program>,
}

impl Programs for CorePrograms {
    fn has_cube(&self) -> bool {
        self.cube.is_some()
    }

    fn has_vector(&self) -> bool {
        self.vector.is_some()
    }

    fn run<'a>(&self, issuer: Issuer<'a>, launch: &'a Launch, soc: &Soc) -> Issuer<'a> {
        let is_cube = issuer.core.lane.is_none();
        let cube = self.cube.iter().filter(|_| is_cube);
        let vector = self.vector.iter().filter(|_| !is_cube || soc.is_coupled());
        // A coupled core runs both programs, and its rings keep their positions between them.
        let mut core = Core::new(issuer, launch, soc.vectors_per_cube().max(1));
        cube.chain(vector).for_each(|program| program(&mut core));
        core.issuer
    }
}

impl Launch {
    /// Sets the program of the cube cores.
    pub fn on_cube(&mut self, program: impl Fn(&mut Core) + Send + Sync + 'static) {
        let cube: Option<Program> = Some(Arc::new(program));
        self.programs = Some(Arc::new(CorePrograms { cube, ..self.core_programs() }));
    }

    /// Sets the program of the vector cores.
    pub fn on_vector(&mut self, program: impl Fn(&mut Core) + Send + Sync + 'static) {
        let vector: Option<Program> = Some(Arc::new(program));
        self.programs = Some(Arc::new(CorePrograms { vector, ..self.core_programs() }));
    }

    /// The programs that have been set so far.
    fn core_programs(&self) -> CorePrograms {
        let programs = self.programs.as_deref().map(|programs| programs as &dyn Any);
        programs.and_then(<dyn Any>::downcast_ref).cloned().unwrap_or_default()
    }
}
